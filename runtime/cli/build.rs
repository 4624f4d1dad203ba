//! Links the functions that a running operator executes next to each other.
//!
//! Linux maps code in blocks of 64 KiB. A quarter of the program is ever executed in a Pod, but in the compiler's order
//! that quarter touches nearly every block. `.ci/link-order` writes the list. If it is out of date, the program only
//! maps more.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=link-order.ld");
    let is = |name, value| var(name).is_ok_and(|it| it == value);
    // Only the profile `dist`: the others stay open to linkers that cannot read the script.
    if is("CARGO_CFG_TARGET_OS", "linux") && is("OPT_LEVEL", "3") {
        let argument = format!("-T{}/link-order.ld", env!("CARGO_MANIFEST_DIR"));
        println!("cargo::rustc-link-arg-bins={argument}");
        // The benchmark links its copy of the program in the same way.
        println!("cargo::metadata=link_argument={argument}");
    }
}
