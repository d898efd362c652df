//! Where systems and toolchains keep things. A relative path starts from the home folder.

/// Read-only. Folders with sockets in them, such as `/run` and `/var`, are left out on purpose.
#[rustfmt::skip]
pub(super) const SYSTEM: &[&str] = &[
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys", "/snap",
    "/nix/store", "/gnu/store", "/run/current-system", "/home/linuxbrew", "/var/lib/dpkg",
    "/var/lib/ca-certificates", "/var/cache/fontconfig",
];

/// What root could otherwise read in those.
pub(super) const SYSTEM_SECRETS: &[&str] = &[
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/ssh",
    "/etc/ssl/private",
];

/// Read-only.
#[rustfmt::skip]
pub(super) const TOOLCHAINS: &[&str] = &[
    ".rustup", ".pyenv", ".nvm", ".volta", ".fnm", ".bun", ".deno/bin", ".asdf", ".rbenv", ".rvm",
    ".sdkman/candidates", ".ghcup", ".opam", ".elan", ".dotnet", ".npm-global", ".virtualenvs",
    ".conda/envs", "miniconda3", "anaconda3", "miniforge3", "micromamba", ".local/lib", ".local/pipx",
    ".local/share/pipx", ".local/share/uv/python", ".local/share/uv/tools", ".local/share/mise",
    ".local/share/fnm", ".local/share/gem", ".local/share/pnpm", ".local/share/virtualenvs",
    ".cache/pypoetry/virtualenvs", ".cache/ms-playwright", ".cache/node/corepack", ".tool-versions",
];

/// Those of them that a sandbox with a home folder of its own must find there too.
#[rustfmt::skip]
pub(super) const MANAGERS: &[&str] = &[
    ".rustup", ".pyenv", ".nvm", ".volta", ".fnm", ".asdf", ".rbenv", ".rvm", ".sdkman/candidates",
    ".ghcup", ".opam", ".elan", ".local/share/mise", ".local/share/fnm", ".tool-versions",
];

/// Such a sandbox lacks these, like those that move the folders below.
#[rustfmt::skip]
pub(super) const HOME_VARIABLES: &[&str] = &[
    "XDG_DATA_HOME", "XDG_STATE_HOME", "VIRTUAL_ENV", "PIP_CACHE_DIR", "UV_CACHE_DIR", "PNPM_HOME",
    "YARN_CACHE_FOLDER", "GOCACHE",
];

/// Settings of package managers whose values are paths that an install must be able to read.
pub(super) const PATH_SETTINGS: &[&str] = &["cert", "cafile", "cainfo", "find-links"];

/// These name more toolchains, or certificates.
#[rustfmt::skip]
pub(super) const TOOLCHAIN_VARIABLES: &[&str] = &[
    "RUSTUP_HOME", "PYENV_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX", "NVM_DIR", "VOLTA_HOME", "PNPM_HOME",
    "GOROOT", "JAVA_HOME", "ANDROID_HOME", "DOTNET_ROOT", "SSL_CERT_FILE", "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT",
];

/// A folder on `PATH` whose parent has one of these belongs to a toolchain that needs the rest.
pub(super) const TOOLCHAIN_SIGNS: &[&str] = &["pyvenv.cfg", "conda-meta", "lib/node_modules"];

/// A variable that moves a folder, the folder's usual place, and a path in it.
pub(super) type Movable = (&'static str, &'static str, &'static str);

/// Stores of packages. A command's changes to them last for the session and reach nobody else.
/// Where that can't be arranged, they are read-only.
pub(super) const STORES: &[Movable] = &[
    ("CARGO_HOME", ".cargo", "registry"),
    ("CARGO_HOME", ".cargo", "git"),
    ("GOPATH", "go", "pkg/mod"),
    ("GOMODCACHE", "", ""),
    ("", ".m2", "repository"),
    ("NUGET_PACKAGES", ".nuget/packages", ""),
    ("PUB_CACHE", ".pub-cache", ""),
];

/// The same, but of no use unless they can be written, and so otherwise left out.
pub(super) const CACHES: &[Movable] = &[
    ("npm_config_cache", ".npm", "_cacache"),
    ("CARGO_TARGET_DIR", "", ""),
    ("GRADLE_USER_HOME", ".gradle", "caches"),
    ("GRADLE_USER_HOME", ".gradle", "wrapper"),
    ("XDG_CACHE_HOME", ".cache", "pip"),
    ("XDG_CACHE_HOME", ".cache", "uv"),
    ("XDG_CACHE_HOME", ".cache", "yarn"),
    ("XDG_CACHE_HOME", ".cache", "go-build"),
    ("XDG_CACHE_HOME", ".cache", "ccache"),
    ("XDG_CACHE_HOME", ".cache", "pre-commit"),
    ("XDG_CACHE_HOME", ".cache", "deno"),
];

/// Copied, without any line that holds a credential.
pub(super) const SETTINGS: &[Movable] = &[
    ("CARGO_HOME", ".cargo", "config.toml"),
    ("NPM_CONFIG_USERCONFIG", ".npmrc", ""),
    ("PIP_CONFIG_FILE", ".pip/pip.conf", ""),
    ("XDG_CONFIG_HOME", ".config", "pip/pip.conf"),
    ("XDG_CONFIG_HOME", ".config", "uv/uv.toml"),
    ("XDG_CONFIG_HOME", ".config", "go/env"),
];
