//! Exit codes, which are Bazel's.

use cupel_base::{Error, ErrorClass};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    BuildFailed = 1,
    Usage = 2,
    TestsFailed = 3,
    NoTests = 4,
    CannotRun = 6,
    QueryFailed = 7,
    Interrupted = 8,
    Locked = 9,
    Remote = 34,
    Environment = 36,
    Internal = 37,
}

impl Exit {
    /// Of a `query` that kept going past an error.
    pub const PARTIAL_ANSWER: Exit = Exit::TestsFailed;

    pub fn of(error: &Error) -> Exit {
        match error.class {
            ErrorClass::Input => Exit::BuildFailed,
            ErrorClass::Usage => Exit::Usage,
            ErrorClass::Environment => Exit::Environment,
            ErrorClass::Remote => Exit::Remote,
            ErrorClass::Interrupted => Exit::Interrupted,
            ErrorClass::Internal => Exit::Internal,
        }
    }

    /// Bazel's name for it.
    pub fn name(self) -> &'static str {
        match self {
            Exit::Success => "SUCCESS",
            Exit::BuildFailed => "BUILD_FAILURE",
            Exit::Usage => "COMMAND_LINE_ERROR",
            Exit::TestsFailed => "TESTS_FAILED",
            Exit::NoTests => "NO_TESTS_FOUND",
            Exit::CannotRun => "RUN_FAILURE",
            Exit::QueryFailed => "ANALYSIS_FAILURE",
            Exit::Interrupted => "INTERRUPTED",
            Exit::Locked => "LOCK_HELD_NOBLOCK_FOR_LOCK",
            Exit::Remote => "REMOTE_ERROR",
            Exit::Environment => "LOCAL_ENVIRONMENTAL_ERROR",
            Exit::Internal => "BLAZE_INTERNAL_ERROR",
        }
    }

    /// Ends the process without freeing anything: taking a large graph apart would only cost time.
    pub fn now(self) -> ! {
        crate::watch::end_round(self);
        std::process::exit(self as i32)
    }
}
