//! Rebuilds a project's environment, and runs its checks. Internal to ibeam.
