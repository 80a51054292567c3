//! `cupel cache` and `cupel cache gc`, which need no workspace.

use std::fmt::Write;

use cupel_base::{Error, Event, Reporter, Result};
use cupel_driver::{Collected, Storage};

use crate::exit::Exit;
use crate::terminal::Terminal;
use crate::{process, show};

pub fn carry_out(storage: &Storage, arguments: &[String], terminal: &Terminal) -> Result<Exit> {
    match arguments {
        [] => show(&sizes(storage)),
        [word] if word == "gc" => {
            let collected = storage.collect(process::restart);
            collected.errors.iter().for_each(|error| terminal.report(Event::Error(error.clone())));
            let exit = show(&removals(&collected))?;
            Ok(collected.errors.first().map_or(exit, Exit::of))
        }
        words => Err(Error::usage(format!("`cupel cache` takes `gc` or nothing, but got `{}`", words.join(" ")))
            .help("`cupel cache gc --cache_max_size=0` removes every stored result")),
    }
}

fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(4);
    match ["B", "KiB", "MiB", "GiB", "TiB"][power as usize] {
        "B" => format!("{bytes} B"),
        unit => format!("{:.1} {unit}", bytes as f64 / (1u64 << (10 * power)) as f64),
    }
}

fn sizes(storage: &Storage) -> String {
    let sizes = storage.sizes();
    let mut rows = vec![
        (sizes.results, format!("results of actions (limit: {})", size(storage.max_size))),
        (sizes.downloads, "downloads".to_owned()),
        (sizes.repositories, "shared repositories".to_owned()),
    ];
    for checkout in &sizes.checkouts {
        let remark = if checkout.is_gone { " (gone)" } else { "" };
        rows.push((checkout.size, format!("checkout {}{remark}", checkout.folder.display())));
    }
    rows.push((sizes.total(), format!("in all, in {}", storage.folder().display())));
    rows.iter().map(|(bytes, what)| format!("{:>10}  {what}\n", size(*bytes))).collect()
}

fn removals(collected: &Collected) -> String {
    let mut text = String::new();
    let counts = [
        (collected.checkouts, "checkout", "checkouts", "gone or long unused"),
        (collected.variants, "variant", "variants", "long unused"),
        (collected.repositories, "repository", "repositories", "superseded or long unused"),
        (collected.downloads, "download", "downloads", "long unused"),
    ];
    for (count, one, many, why) in counts.into_iter().filter(|row| row.0 > 0) {
        let _ = writeln!(text, "Removed {count} {} from the cache: {why}", if count == 1 { one } else { many });
    }
    if collected.results > 0 {
        let _ = writeln!(text, "Removed {} of results, the least recently used first", size(collected.results));
    }
    if collected.busy > 0 {
        let _ = writeln!(text, "Checkouts in use, which kept their repositories: {}", collected.busy);
    }
    text + &format!("Freed {}\n", size(collected.freed))
}
