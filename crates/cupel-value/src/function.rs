//! Functions as data: a way to find one again, in this process or a later one.

use cupel_base::{Fingerprint, Label, PackageId, Str, codec};
use serde::{Deserialize, Serialize, Serializer};

/// A function, or other definition, that can be found again in a `.bzl` file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct FunctionRef {
    pub file: Label,
    /// Of the file and all that it loads. For a closure, it stands for the one call that made it.
    pub digest: Fingerprint,
    /// A global's name, or the number under which the function was anchored while the file ran.
    pub slot: Str,
}

impl FunctionRef {
    const CLOSURES: &str = "<closures>";

    /// Stands for the file of a function that was first met after loading. Such a one lasts as long as the process.
    pub fn closures() -> Label {
        Label::new(PackageId::root(), Self::CLOSURES)
    }

    pub fn is_closure(&self) -> bool {
        self.file.name() == Self::CLOSURES
    }
}

impl Serialize for FunctionRef {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.is_closure() {
            codec::mark_volatile();
        }
        (self.file, self.digest, &self.slot).serialize(serializer)
    }
}
