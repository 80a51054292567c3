//! What a compiler driver says about itself under `-v`.

/// The facts in the output of one run of a driver.
#[derive(Debug, Default, PartialEq)]
pub struct Report {
    pub is_clang: bool,
    pub triple: String,
    /// Such as `12.2.0`.
    pub version: String,
    /// The programs that the driver ran, and the driver behind a wrapper script, as printed.
    pub programs: Vec<String>,
    /// Where GCC looks for `as` before `PATH`.
    pub program_folders: Vec<String>,
    pub include_folders: Vec<String>,
    /// Folders that would be searched for headers if they existed.
    pub absent_include_folders: Vec<String>,
    pub library_folders: Vec<String>,
    /// The archives that a link names by their paths.
    pub archives: Vec<String>,
    /// The dynamic loader that a program gets, as a path on the target.
    pub loader: Option<String>,
}

impl Report {
    pub fn parse(output: &str) -> Report {
        let mut report = Report::default();
        let mut in_search_list = false;
        for line in output.lines() {
            if line.ends_with("search starts here:") {
                in_search_list = true;
            } else if line == "End of search list." {
                in_search_list = false;
            } else if in_search_list {
                report.include_folders.push(line.trim().trim_end_matches(" (framework directory)").into());
            } else if let Some(folder) = line.strip_prefix("ignoring nonexistent directory ") {
                report.absent_include_folders.push(folder.trim_matches('"').into());
            } else if let Some(triple) = line.strip_prefix("Target: ") {
                report.triple = triple.into();
            } else if let Some(driver) = line.strip_prefix("COLLECT_GCC=") {
                report.programs.push(driver.into());
            } else if let Some(folders) = line.strip_prefix("COMPILER_PATH=") {
                report.program_folders = folders.split(':').map(String::from).collect();
            } else if let Some((_, version)) = line.split_once("clang version ") {
                report.is_clang = true;
                report.version = version.split(' ').next().unwrap_or_default().into();
            } else if let Some(version) = line.strip_prefix("gcc version ") {
                report.version = version.split(' ').next().unwrap_or_default().into();
            } else if line.trim_start_matches([' ', '"']).starts_with('/') {
                let words = shlex::split(line).unwrap_or_default();
                report
                    .library_folders
                    .extend(words.iter().filter_map(|word| word.strip_prefix("-L")).map(String::from));
                let archives = words.iter().filter(|word| word.starts_with('/') && word.ends_with(".a"));
                report.archives.extend(archives.cloned());
                if let Some(pair) = words.windows(2).find(|pair| pair[0] == "-dynamic-linker") {
                    report.loader = Some(pair[1].clone());
                }
                report.programs.extend(words.into_iter().next());
            }
        }
        report
    }

    pub fn major_version(&self) -> u32 {
        self.version.split(['.', '-']).next().and_then(|major| major.parse().ok()).unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_gcc() {
        let report = Report::parse(
            "COLLECT_GCC=/usr/bin/gcc\nTarget: x86_64-linux-gnu\n /gcc/cc1plus -E /dev/null\n\
             ignoring nonexistent directory \"/opt/include\"\n#include \"...\" search starts here:\n\
             #include <...> search starts here:\n /usr/include/c++/12\n /usr/include\nEnd of search list.\n\
             COMPILER_PATH=/gcc/:/gcc/bin/\n",
        );
        assert!(!report.is_clang);
        assert_eq!(report.triple, "x86_64-linux-gnu");
        assert_eq!(report.programs, ["/usr/bin/gcc", "/gcc/cc1plus"]);
        assert_eq!(report.program_folders, ["/gcc/", "/gcc/bin/"]);
        assert_eq!(report.include_folders, ["/usr/include/c++/12", "/usr/include"]);
        assert_eq!(report.absent_include_folders, ["/opt/include"]);
    }

    #[test]
    fn reads_a_link_by_clang() {
        let report =
            Report::parse("Debian clang version 14.0.6\n \"/my tools/ld.lld\" -pie -L/lib \"-L/my libs\" -lc\n");
        assert!(report.is_clang);
        assert_eq!(report.programs, ["/my tools/ld.lld"]);
        assert_eq!(report.library_folders, ["/lib", "/my libs"]);
    }
}
