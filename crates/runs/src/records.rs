//! What a run's objects hold, as JSON. This is a stored format: fields are only ever added.

use std::collections::BTreeMap;

use ibeam_tools::Grant;
use serde::{Deserialize, Serialize};

/// Bytes of any length, in numbered parts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blob {
    pub folder: String,
    pub parts: u32,
}

/// `brief`: what the user asked for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Brief {
    pub task: String,
    pub started_unix_millis: u64,
    /// The folder that it was started in.
    pub workspace: String,
    pub source: Source,
    pub attempts: u32,
    pub max_repairs: u32,
    pub needs_approval: bool,
    /// For the attempts, in turn. With none, those of the `agent` pool.
    pub models: Vec<String>,
    /// Commands to use in place of the checks that are found.
    pub checks: Vec<String>,
    /// What the user has said that the agent may never do in this project.
    pub denials: Vec<Grant>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    /// What names the repository's index, so that a worker shares it.
    pub identity: Vec<u8>,
    /// The user's commit.
    pub head: String,
    /// `head`, or a commit on it that has the uncommitted work. Attempts start here.
    pub base: String,
    /// A git pack of both, without their history.
    pub pack: Blob,
    /// As `Name <address>`.
    pub author: String,
    /// By path, the ignore files that git leaves out. They may hide files that it doesn't.
    pub ignore_files: BTreeMap<String, Vec<u8>>,
}

/// `prepared`
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Prepared {
    /// Such as settings that can't be honoured.
    pub notices: Vec<String>,
    pub was_cached: bool,
    /// Until the environment was ready.
    pub millis: u64,
    /// On the code as it came.
    pub checks: Vec<Check>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub command: String,
    pub passed: bool,
    /// Its start and end, with secrets removed.
    pub output: String,
    pub millis: u64,
}

/// `plans/ROUND`
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub text: String,
    /// What each child workflow is to do. There is at least one.
    pub parts: Vec<String>,
}

/// `decisions/ROUND`. Without `needs_approval` there is none, and the first plan stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "decision")]
pub enum Decision {
    Approve,
    Revise { feedback: String },
}

/// `reviews/ATTEMPT-ROUND`
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Review {
    pub attempt: u32,
    pub round: u32,
    pub author_model: String,
    pub reviewer_model: String,
    /// The git tree that was checked and reviewed.
    pub tree: String,
    pub changed_lines: u64,
    pub checks: Vec<Check>,
    /// Then it is the only check, and the same files may yet pass.
    #[serde(default)]
    pub install_failed: bool,
    pub verdict: Verdict,
    /// In the reviewer's words.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Approved,
    ChangesRequested,
    /// The reviewer failed, or said neither.
    Unclear,
}

/// `outcome`. Whoever creates it, worker or user, has ended the run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "state")]
pub enum Outcome {
    Done(Delivery),
    Failed { cause: String, delivery: Option<Delivery> },
    Cancelled,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delivery {
    pub commit: String,
    /// A git pack of all that `commit` has and `head` lacks, under `result/`.
    pub pack: Blob,
    /// In Markdown, fit for a pull request, with the evidence.
    pub summary: String,
    /// Absent if the work broke off before it was checked.
    pub review: Option<Review>,
}

/// `log/NUMBER` holds a list of these.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogLine {
    pub unix_millis: u64,
    /// Such as `plan` or `attempt 2`.
    pub source: String,
    pub text: String,
}
