//! The Language Server Protocol, on standard input and output.

use std::path::PathBuf;

use cupel_base::{Error, Result};
use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use serde_json::{Value, json};
use url::Url;

use crate::answers::{Editor, Symbol};
use crate::document::Document;

fn broken(cause: impl std::fmt::Display) -> Error {
    Error::environment(format!("the connection to the editor broke: {cause}"))
}

/// Returns when the editor says so, or goes away.
pub fn serve() -> Result<()> {
    let (connection, threads) = Connection::stdio();
    let capabilities = json!({
        // Each change sends the whole text.
        "textDocumentSync": 1,
        "definitionProvider": true,
        "hoverProvider": true,
        "completionProvider": {"triggerCharacters": ["\"", "/", ":", "@", "."]},
    });
    let greeting = connection.initialize(capabilities).map_err(broken)?;
    let mut editor = Editor {
        root: file_of(&greeting["rootUri"]),
        open: Default::default(),
        rules: cupel_driver::rule_pages().into_iter().filter(|page| page.is_rule).collect(),
    };
    for message in &connection.receiver {
        match message {
            Message::Request(request) if connection.handle_shutdown(&request).map_err(broken)? => break,
            Message::Request(request) => connection.sender.send(respond(&editor, request).into()).map_err(broken)?,
            Message::Notification(notification) => take_note(&mut editor, notification),
            Message::Response(_) => {}
        }
    }
    drop(connection);
    threads.join().map_err(broken)
}

fn file_of(uri: &Value) -> Option<PathBuf> {
    Url::parse(uri.as_str()?).ok()?.to_file_path().ok()
}

fn take_note(editor: &mut Editor, Notification { method, params }: Notification) {
    let Some(file) = file_of(&params["textDocument"]["uri"]) else { return };
    let changed = || params["contentChanges"].as_array()?.last()?["text"].as_str();
    match (method.as_str(), params["textDocument"]["text"].as_str().or_else(changed)) {
        ("textDocument/didOpen" | "textDocument/didChange", Some(text)) => editor.open.insert(file, text.to_owned()),
        ("textDocument/didClose", _) => editor.open.remove(&file),
        _ => None,
    };
}

fn respond(editor: &Editor, Request { id, method, params }: Request) -> Response {
    let file = file_of(&params["textDocument"]["uri"]).unwrap_or_default();
    let text = editor.text(&file);
    let (document, offset) = (Document::new(&text), offset_of(&text, &params["position"]));
    let symbol = || editor.symbol_at(&file, &document, offset);
    let result = match method.as_str() {
        "textDocument/definition" => symbol().and_then(|symbol| {
            let (file, line) = symbol.place?;
            let start = json!({"line": line, "character": 0});
            Some(json!({"uri": Url::from_file_path(file).ok()?.as_str(), "range": {"start": start, "end": start}}))
        }),
        "textDocument/hover" => symbol().filter(|it| !it.head.is_empty()).map(|it| json!({"contents": markup(&it)})),
        "textDocument/completion" => {
            let (span, symbols) = editor.complete(&file, &document, offset);
            let range = json!({"start": position_of(&text, span.start), "end": position_of(&text, span.end)});
            let items = symbols.iter().enumerate().map(|(rank, symbol)| {
                let mut item = json!({
                    "label": symbol.name.trim_end_matches(" = "),
                    "sortText": format!("{rank:05}"),
                    "textEdit": {"range": range, "newText": symbol.name},
                });
                if !symbol.head.is_empty() {
                    item["documentation"] = markup(symbol);
                }
                item
            });
            // Each further letter can lead into another package.
            Some(json!({"isIncomplete": true, "items": items.collect::<Value>()}))
        }
        _ => return Response::new_err(id, ErrorCode::MethodNotFound as i32, format!("`{method}` is not supported")),
    };
    Response::new_ok(id, result)
}

fn markup(symbol: &Symbol) -> Value {
    json!({"kind": "markdown", "value": format!("```python\n{}\n```\n{}", symbol.head, symbol.documentation)})
}

/// The protocol counts characters in UTF-16's units. A place past the end of its line is that end.
fn offset_of(text: &str, position: &Value) -> usize {
    let [line, character] = ["line", "character"].map(|name| position[name].as_u64().unwrap_or(0) as usize);
    let start: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
    let mut units = 0;
    let before = text[start..].lines().next().unwrap_or_default().chars().take_while(|c| {
        units += c.len_utf16();
        units <= character
    });
    start + before.map(char::len_utf8).sum::<usize>()
}

fn position_of(text: &str, offset: usize) -> Value {
    let line = text[..offset].rsplit('\n').next().unwrap_or_default();
    json!({"line": text[..offset].matches('\n').count(), "character": line.encode_utf16().count()})
}
