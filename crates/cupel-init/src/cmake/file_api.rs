//! What CMake's File API and `ctest --show-only` say, as far as it is used.

use std::path::{Path, PathBuf};

use cupel_base::{Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Target {
    pub name: String,
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub name_on_disk: String,
    pub artifacts: Vec<Entry>,
    pub dependencies: Vec<Entry>,
    pub sources: Vec<Entry>,
    pub compile_groups: Vec<CompileGroup>,
    pub link: Link,
}

/// The API's small objects, of which each has one or two of these fields.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry {
    pub id: String,
    pub name: String,
    pub path: String,
    pub json_file: String,
    pub fragment: String,
    pub role: String,
    pub define: String,
    pub value: serde_json::Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CompileGroup {
    pub language: String,
    pub source_indexes: Vec<usize>,
    pub compile_command_fragments: Vec<Entry>,
    pub includes: Vec<Entry>,
    pub defines: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Link {
    pub command_fragments: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CacheEntry {
    pub name: String,
    pub value: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub properties: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Test {
    pub name: String,
    pub command: Vec<String>,
    pub properties: Vec<Entry>,
}

/// Any of the files that only lead to the others.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Index {
    objects: Vec<Object>,
    configurations: Vec<Index>,
    targets: Vec<Entry>,
    entries: Vec<CacheEntry>,
    pub tests: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Object {
    kind: String,
    json_file: String,
}

fn folder(build: &Path, name: &str) -> PathBuf {
    build.join(".cmake/api/v1").join(name)
}

/// Has the next run of CMake in `build` leave a reply.
pub fn ask(build: &Path) -> Result<()> {
    let write = |name| cupel_base::fs::write_atomically(&folder(build, "query").join(name), &[]);
    ["codemodel-v2", "cache-v2"].into_iter().try_for_each(write)
}

pub fn reply(build: &Path) -> Result<(Vec<Target>, Vec<CacheEntry>)> {
    let reply = folder(build, "reply");
    let absent = || Error::environment("CMake left no description of the project").help("use CMake 3.14 or later");
    let names = reply.read_dir().into_iter().flatten().flatten().filter_map(|it| it.file_name().into_string().ok());
    let index: Index = read(&reply, &names.filter(|name| name.starts_with("index-")).max().ok_or_else(absent)?)?;
    let object =
        |kind| read::<Index>(&reply, &index.objects.iter().find(|it| it.kind == kind).ok_or_else(absent)?.json_file);
    let model = object("codemodel")?;
    let listed = model.configurations.iter().take(1).flat_map(|configuration| &configuration.targets);
    Ok((listed.map(|target| read(&reply, &target.json_file)).collect::<Result<_>>()?, object("cache")?.entries))
}

fn read<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<T> {
    let file = folder.join(name);
    let bytes = std::fs::read(&file).map_err(|cause| Error::io("read", &file, cause))?;
    serde_json::from_str(&String::from_utf8_lossy(&bytes)).map_err(|cause| Error::io("understand", &file, cause))
}
