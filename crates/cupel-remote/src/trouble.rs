//! What can go wrong with a server, by what is to be done about it.

use std::fmt::Display;
use std::path::Path;

use cupel_base::Error;
use tonic::{Code, Status};

pub(crate) type Result<T, E = Trouble> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub(crate) struct Trouble {
    pub kind: Kind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Worth another try.
    Passing,
    Slow,
    Denied,
    Full,
    /// It cannot be used as the flags describe it.
    Unusable,
    /// A blob, a result or an operation.
    Missing,
    /// The executor lacks an input, or a worker that suits.
    Unready,
    /// Bytes that are not what they are said to be.
    Corrupt,
    /// It turns down this one request.
    Refused,
    /// A file to upload is not what it was.
    Changed,
    /// A file to upload was never downloaded.
    Gone,
    /// This machine cannot write a download.
    Local,
}

impl Kind {
    pub fn because(self, message: impl Display) -> Trouble {
        Trouble { kind: self, message: message.to_string() }
    }

    /// Whether other requests would fare no better.
    pub fn is_general(self) -> bool {
        matches!(self, Kind::Passing | Kind::Slow | Kind::Denied | Kind::Unusable)
    }
}

impl Trouble {
    pub fn local(path: &Path, cause: impl Display) -> Trouble {
        Kind::Local.because(Error::io("write", path, cause).message.clone())
    }

    pub fn of_code(code: Code, message: &str) -> Trouble {
        let kind = match code {
            Code::Unavailable | Code::Unknown | Code::Internal | Code::Aborted | Code::Cancelled => Kind::Passing,
            Code::DeadlineExceeded => Kind::Slow,
            Code::Unauthenticated | Code::PermissionDenied => Kind::Denied,
            Code::ResourceExhausted => Kind::Full,
            Code::NotFound => Kind::Missing,
            Code::FailedPrecondition => Kind::Unready,
            Code::DataLoss => Kind::Corrupt,
            _ => Kind::Refused,
        };
        kind.because(if message.is_empty() { code.description() } else { message })
    }

    /// `Ok` for a status that says so.
    pub fn check(status: Option<&bazel_remote_apis::google::rpc::Status>) -> Result<()> {
        status.filter(|it| it.code != 0).map_or(Ok(()), |it| Err(Trouble::of_code(it.code.into(), &it.message)))
    }

    /// `subject` is such as "the remote cache at `x`".
    pub fn to_error(&self, subject: &str) -> Error {
        let (state, help) = match self.kind {
            Kind::Passing => ("cannot be reached", "check the address, and whether the server wants TLS"),
            Kind::Slow => ("is too slow", "`--remote_timeout` gives it more time"),
            Kind::Denied => ("denies access", "log in with `--remote_header`, `--credential_helper` or `~/.netrc`"),
            Kind::Full => ("is full", ""),
            Kind::Unusable => ("cannot be used", ""),
            Kind::Missing => ("has lost something", ""),
            Kind::Corrupt => ("sent damaged data", ""),
            Kind::Unready | Kind::Refused => ("refuses a request", ""),
            Kind::Changed | Kind::Gone | Kind::Local => return Error::environment(&self.message),
        };
        let error = Error::environment(format!("{subject} {state}: {}", self.message));
        if help.is_empty() { error } else { error.help(help) }
    }
}

/// The innermost cause says most, and never quotes an address.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}

impl From<Status> for Trouble {
    fn from(status: Status) -> Trouble {
        match std::error::Error::source(&status) {
            Some(cause) => Kind::Passing.because(root_cause(cause)),
            None => Trouble::of_code(status.code(), status.message()),
        }
    }
}
