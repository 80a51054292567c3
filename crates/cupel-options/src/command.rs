//! The commands, and which inherit the flags of which.

/// The word after `cupel`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Build,
    Test,
    Coverage,
    Run,
    Watch,
    Install,
    Why,
    Report,
    Compdb,
    Export,
    Init,
    Clean,
    Cache,
    Query,
    Cquery,
    Aquery,
    Config,
    Info,
    Options,
    Doctor,
    Fetch,
    Vendor,
    Mod,
    Lsp,
    Completion,
    Version,
    Help,
    Shutdown,
}

impl Command {
    pub const ALL: [Command; 28] = {
        use Command::*;
        [
            Build, Test, Coverage, Run, Watch, Install, Why, Report, Compdb, Export, Init, Clean, Cache, Query, Cquery,
            Aquery, Config, Info, Options, Doctor, Fetch, Vendor, Mod, Lsp, Completion, Version, Help, Shutdown,
        ]
    };

    pub fn from_name(name: &str) -> Option<Command> {
        Command::ALL.into_iter().find(|command| command.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Command::Build => "build",
            Command::Test => "test",
            Command::Run => "run",
            Command::Install => "install",
            Command::Why => "why",
            Command::Coverage => "coverage",
            Command::Watch => "watch",
            Command::Report => "report",
            Command::Compdb => "compdb",
            Command::Export => "export",
            Command::Init => "init",
            Command::Lsp => "lsp",
            Command::Completion => "completion",
            Command::Clean => "clean",
            Command::Cache => "cache",
            Command::Query => "query",
            Command::Cquery => "cquery",
            Command::Aquery => "aquery",
            Command::Config => "config",
            Command::Info => "info",
            Command::Options => "options",
            Command::Doctor => "doctor",
            Command::Fetch => "fetch",
            Command::Vendor => "vendor",
            Command::Mod => "mod",
            Command::Version => "version",
            Command::Help => "help",
            Command::Shutdown => "shutdown",
        }
    }

    /// The commands whose flags and rc lines apply to this one, the most general first.
    pub fn lineage(self) -> &'static [Command] {
        use Command::*;
        match self {
            Build => &[Build],
            Test => &[Build, Test],
            Run => &[Build, Run],
            Install => &[Build, Install],
            Why => &[Build, Why],
            Coverage => &[Build, Test, Coverage],
            Watch => &[Watch],
            Report => &[Report],
            Compdb => &[Build, Compdb],
            Export => &[Build, Export],
            Init => &[Init],
            Lsp => &[Lsp],
            Completion => &[Completion],
            Clean => &[Build, Clean],
            Cache => &[Build, Cache],
            Query => &[Query],
            Cquery => &[Build, Test, Cquery],
            Aquery => &[Build, Aquery],
            Config => &[Build, Config],
            Info => &[Build, Info],
            Options => &[Build, Options],
            Doctor => &[Build, Doctor],
            Fetch => &[Build, Test, Fetch],
            Vendor => &[Build, Test, Vendor],
            Mod => &[Mod],
            Version => &[Version],
            Help => &[Help],
            Shutdown => &[Shutdown],
        }
    }
}
