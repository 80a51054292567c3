//! `include_prefix` and `strip_include_prefix`: a folder of symlinks in which headers have their public names.

use cupel_base::{Error, Result, Str, path};
use cupel_plan::Artifact;

use super::Compilation;
use crate::cc::scope::Scope;

pub struct PublicHeaders {
    /// The symlinks, then the headers themselves, which stay visible by their own paths.
    pub headers: Vec<Artifact>,
    pub include_folder: Option<Str>,
}

pub fn virtual_headers(scope: &Scope, request: &Compilation) -> Result<PublicHeaders> {
    let (strip, prefix) = (&request.strip_include_prefix, &request.include_prefix);
    for (attribute, value) in [("strip_include_prefix", strip), ("include_prefix", prefix)] {
        if value.split('/').any(|segment| segment == "..") {
            return Err(scope.attribute_error(attribute, Error::new(format!("`{attribute}` must not contain `..`"))));
        }
    }
    if prefix.starts_with('/') {
        return Err(scope.attribute_error("include_prefix", Error::new("`include_prefix` must be a relative path")));
    }
    if (strip.is_empty() && prefix.is_empty()) || request.public_headers.is_empty() {
        return Ok(PublicHeaders { headers: request.public_headers.clone(), include_folder: None });
    }

    let package = scope.label().package();
    let base = path::normalize(path::join(package.path(), strip).trim_start_matches('/'));
    let folder = path::join(cupel_base::names::VIRTUAL_INCLUDES.trim_matches('/'), request.name);
    let mut headers = Vec::new();
    for header in &request.public_headers {
        let Some(rest) = path::strip_dir(header.repo_relative_path(), &base) else {
            let error =
                Error::new(format!("the header `{}` is not under `{base}`, the prefix to strip", header.path())).help(
                    "`strip_include_prefix` starts at the package, or at the repository's root if it starts with `/`",
                );
            return Err(scope.attribute_error("strip_include_prefix", error));
        };
        let name = path::normalize(&[folder.as_str(), prefix, rest].join("/"));
        let link = if header.is_directory() { scope.declare_directory(&name)? } else { scope.declare(&name)? };
        scope.symlink(header, &link)?;
        headers.push(link);
    }
    headers.extend_from_slice(&request.public_headers);
    let include_folder = path::join(&path::join(scope.bin_dir(), &package.exec_path()), &folder);
    Ok(PublicHeaders { headers, include_folder: Some(include_folder.into()) })
}
