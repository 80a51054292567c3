//! The commands that serve editors, shells, packagers and newcomers.

mod compdb;
mod completion;
mod coverage;
mod export;
mod init;
mod lsp;
mod report;
mod watch;
