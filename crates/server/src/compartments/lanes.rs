//! The kinds of call, and how much of each a server takes at once.

use tonic::Code;

/// What `ibeam serve --only` names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Index,
    /// With background runs.
    Agent,
    Tab,
    Gateway,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lane {
    Sync,
    Search,
    Agent,
    Background,
    Tab,
    Gateway,
    Other,
}

pub(super) struct Bounds {
    pub name: &'static str,
    /// `None` for what every process serves.
    pub part: Option<Part>,
    pub calls: Share,
    pub bytes: Share,
    /// Calls from one user.
    pub per_minute: usize,
}

/// What may be held at once.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub in_all: usize,
    pub for_one_user: usize,
}

/// The routes' last words. No other text of a request's path is ever recorded.
#[rustfmt::skip]
const ROUTES: &[&str] = &[
    "Complete", "NextEdit", "Prepare", "completions", "embeddings", "models", "metrics",
    "Lacking", "Upload", "Coverage", "Embed", "Search", "Lease", "Forget",
    "Converse", "Merge", "Rewrite",
    "Create", "Read", "List", "Remove", "ListRuns", "Start", "Wake", "Cancel", "Describe", "Locate",
    "Status", "Embedder", "Models", "Probe", "Identify", "Administer", "Report",
];

impl Part {
    pub const ALL: [Self; 4] = [Self::Index, Self::Agent, Self::Tab, Self::Gateway];

    pub fn name(self) -> &'static str {
        match self {
            Self::Index => "index",
            Self::Agent => "agent",
            Self::Tab => "tab",
            Self::Gateway => "gateway",
        }
    }
}

impl Lane {
    pub const ALL: [Self; 7] = [
        Self::Sync,
        Self::Search,
        Self::Agent,
        Self::Background,
        Self::Tab,
        Self::Gateway,
        Self::Other,
    ];

    /// With the route's name.
    pub fn of(path: &str) -> (Self, &'static str) {
        let last = path.rsplit('/').next();
        let route = ROUTES.iter().copied().find(|route| Some(*route) == last);
        let lane = match path.split('/').nth(1).unwrap_or_default() {
            "" if path == "/" => return (Self::Other, "dashboard"),
            "ibeam.index.v1.Index" if route == Some("Search") => Self::Search,
            "ibeam.index.v1.Index" => Self::Sync,
            "ibeam.agent.v1.Agent" => Self::Agent,
            "ibeam.background.v1.Background" => Self::Background,
            "ibeam.tab.v1.Tab" => Self::Tab,
            "v1" => Self::Gateway,
            _ => Self::Other,
        };
        (lane, route.unwrap_or("other"))
    }

    #[rustfmt::skip]
    pub fn bounds(self) -> Bounds {
        let (name, part, calls, mebibytes, per_minute) = match self {
            Self::Sync => ("sync", Some(Part::Index), [48, 12], [1024, 256], 30_000),
            Self::Search => ("search", Some(Part::Index), [512, 64], [512, 128], 30_000),
            Self::Agent => ("agent", Some(Part::Agent), [4096, 256], [4096, 512], 12_000),
            Self::Background => ("background", Some(Part::Agent), [1024, 256], [1024, 256], 120_000),
            Self::Tab => ("tab", Some(Part::Tab), [8192, 256], [512, 128], 3_000_000),
            Self::Gateway => ("gateway", Some(Part::Gateway), [16_384, 8192], [4096, 1024], 3_000_000),
            Self::Other => ("other", None, [1024, 256], [512, 128], 6000),
        };
        let share = |[in_all, for_one_user]: [usize; 2]| Share { in_all, for_one_user };
        let bytes = share(mebibytes.map(|it: usize| it << 20));
        Bounds { name, part, calls: share(calls), bytes, per_minute }
    }

    /// The code after which its clients try again.
    pub fn shedding_code(self) -> Code {
        match self {
            Self::Agent | Self::Background => Code::Unavailable,
            _ => Code::ResourceExhausted,
        }
    }

    /// What the audit log calls a call, if it is one that it records.
    pub fn action(self, route: &str) -> Option<&'static str> {
        match (self, route) {
            (Self::Agent, "Converse") => Some("converse"),
            (Self::Agent, "Rewrite") => Some("inline-edit"),
            (Self::Background, "Start") => Some("start-run"),
            (Self::Background, "Cancel") => Some("cancel-run"),
            (Self::Sync, "Forget") => Some("forget-index"),
            (Self::Other, "dashboard") => Some("view-dashboard"),
            _ => None,
        }
    }
}
