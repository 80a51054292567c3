//! The built-in modules are embedded, so a change to them must compile this crate again.

fn main() {
    println!("cargo::rerun-if-changed=modules");
}
