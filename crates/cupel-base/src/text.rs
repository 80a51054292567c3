//! Text files as people save them.

use std::borrow::Cow;

/// Without a byte-order mark, and with Unix line ends. A lone carriage return ends a line only where nothing else does.
pub fn plain(text: &str) -> Cow<'_, str> {
    let text = text.trim_start_matches('\u{feff}');
    match text.contains('\r') {
        true => text.replace(if text.contains('\n') { "\r\n" } else { "\r" }, "\n").into(),
        false => text.into(),
    }
}
