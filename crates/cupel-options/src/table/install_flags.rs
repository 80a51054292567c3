//! The flags of `install`.

use super::{Section, check};
use crate::Command::Install;
use crate::flag::Flag;
use crate::flag::Kind::{Choice, Text};

#[rustfmt::skip]
pub(super) static SECTIONS: &[Section] = &[
    Section { title: "Installing", flags: &[
        Flag::new("prefix", Text, "", "Install into this folder, below $DESTDIR if that is set").only(&[Install]),
        Flag::new("archive", Text, "", "Pack the installed tree into this .tar.gz file").only(&[Install]),
        Flag::new("private_headers", Choice(&["never", "included"]), "never", "Whether to install the private headers that public ones include").only(&[Install]),
        Flag::new("package_name", Text, "", "The name of the CMake package; by default the module's").checked(check::one_line).only(&[Install]),
        Flag::new("package_version", Text, "", "The version in the package files; by default the module's").checked(check::one_line).only(&[Install]),
    ]},
];
