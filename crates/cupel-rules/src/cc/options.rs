//! The flags of a configuration that concern C and C++.

use std::sync::OnceLock;

use cupel_base::{Result, Str};
use cupel_options::BuildOptions;
use cupel_options::syntax::{PerFileOption, RegexFilter};
use cupel_plan::Artifact;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct CppOptions {
    pub compilation_mode: Str,
    pub copts: Vec<Str>,
    pub conlyopts: Vec<Str>,
    pub cxxopts: Vec<Str>,
    pub linkopts: Vec<Str>,
    pub stripopts: Vec<Str>,
    pub minimum_os_version: Str,
    pub strip: bool,
    pub force_pic: bool,
    pub fission: bool,
    /// Whether a shared library holds every object of its dependencies.
    pub whole_archive: bool,
    pub save_temps: bool,
    pub process_headers: bool,
    pub coverage: Option<Coverage>,
    stamp: bool,
    is_tool: bool,
    per_file_copts: Vec<String>,
    #[serde(skip)]
    per_file_filters: OnceLock<Result<Vec<PerFileOption>>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Coverage {
    pub includes_tests: bool,
    filter: String,
    #[serde(skip)]
    parsed: OnceLock<Result<RegexFilter>>,
}

impl Coverage {
    pub fn filter(&self) -> Result<&RegexFilter> {
        self.parsed.get_or_init(|| RegexFilter::parse(&self.filter)).as_ref().map_err(Clone::clone)
    }
}

impl CppOptions {
    pub fn new(options: &BuildOptions) -> CppOptions {
        let list = |name| options.get_list(name).iter().map(Str::from).collect();
        let mode = options.get_str("compilation_mode");
        CppOptions {
            compilation_mode: mode.into(),
            copts: list("copt"),
            conlyopts: list("conlyopt"),
            cxxopts: list("cxxopt"),
            linkopts: list("linkopt"),
            stripopts: list("stripopt"),
            minimum_os_version: options.get_str("minimum_os_version").into(),
            strip: match options.get_str("strip") {
                // A sanitizer's report needs the debug information.
                "sometimes" => mode == "fastbuild" && options.get_list("sanitize").is_empty(),
                when => when == "always",
            },
            force_pic: options.get_bool("force_pic"),
            fission: options.get_str("fission").split(',').any(|when| when == "yes" || when == mode),
            whole_archive: !options.get_bool("incompatible_remove_legacy_whole_archive"),
            save_temps: options.get_bool("save_temps"),
            process_headers: options.get_bool("process_headers_in_dependencies"),
            coverage: options.get_bool("collect_code_coverage").then(|| Coverage {
                filter: options.get_str("instrumentation_filter").to_owned(),
                parsed: OnceLock::new(),
                includes_tests: options.get_bool("instrument_test_targets"),
            }),
            stamp: options.get_bool("stamp"),
            is_tool: options.is_exec(),
            per_file_copts: options.get_list("per_file_copt").to_vec(),
            per_file_filters: OnceLock::new(),
        }
    }

    /// Whether a target with this `stamp` attribute gets the workspace status. A tool never does.
    pub fn stamps(&self, attribute: i64) -> bool {
        !self.is_tool && (attribute == 1 || (attribute == -1 && self.stamp))
    }

    /// What `--per_file_copt` adds for a source. Its filters see the source's label and its path.
    pub fn per_file_copts(&self, source: &Artifact) -> Result<Vec<Str>> {
        if self.per_file_copts.is_empty() {
            return Ok(Vec::new());
        }
        let parse = || self.per_file_copts.iter().map(|text| PerFileOption::parse(text)).collect();
        let label = source.owner().to_string();
        let all = self.per_file_filters.get_or_init(parse).as_ref().map_err(Clone::clone)?;
        let matching =
            all.iter().filter(|option| option.filter.matches(&label) || option.filter.matches(source.path()));
        Ok(matching.flat_map(|option| &option.values).map(Str::from).collect())
    }
}
