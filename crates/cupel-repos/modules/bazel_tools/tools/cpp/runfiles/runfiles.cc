#include "tools/cpp/runfiles/runfiles.h"

#include <sys/stat.h>
#ifdef __linux__
#include <unistd.h>
#endif

#include <cstdio>
#include <cstdlib>

namespace bazel {
namespace tools {
namespace cpp {
namespace runfiles {
namespace {

using std::string;

string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

bool IsFile(const string& path) {
  struct stat status;
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

bool IsFolder(const string& path) {
  struct stat status;
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

bool Contains(const string& text, const char* part) { return text.find(part) != string::npos; }

// `text` without `suffix`, or nothing if it does not end so.
string Without(const string& text, const string& suffix) {
  if (text.size() < suffix.size()) return "";
  const size_t end = text.size() - suffix.size();
  return text.compare(end, suffix.size(), suffix) == 0 ? text.substr(0, end) : "";
}

// An installed program is started through `PATH` or a link, and `argv0` then does not lead to its runfiles.
string FolderBeside(const string& argv0) {
#ifdef __linux__
  char path[4096];
  const ssize_t length = readlink("/proc/self/exe", path, sizeof path);
  const string program(path, length > 0 ? static_cast<size_t>(length) : 0);
  const bool is_this = !Without(program, argv0.substr(argv0.rfind('/') + 1)).empty();
  if (is_this && !IsFolder(argv0 + ".runfiles") && IsFolder(program + ".runfiles")) return program + ".runfiles";
#endif
  return argv0 + ".runfiles";
}

bool ReadLines(const string& path, std::vector<string>* lines) {
  std::FILE* file = std::fopen(path.c_str(), "rb");
  if (!file) return false;
  string line;
  for (int c = 0; c != EOF;) {
    c = std::getc(file);
    if (c != '\n' && c != EOF) {
      line += static_cast<char>(c);
    } else if (!line.empty()) {
      lines->push_back(line);
      line.clear();
    }
  }
  const bool complete = !std::ferror(file);
  std::fclose(file);
  return complete;
}

string Unescape(const string& text) {
  string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\\' || i + 1 == text.size()) {
      plain += text[i];
      continue;
    }
    const char code = text[++i];
    plain += code == 's' ? ' ' : code == 'n' ? '\n' : '\\';
  }
  return plain;
}

}  // namespace

struct Runfiles::Index {
  string folder;
  std::map<string, string> manifest;
  // An apparent name's canonical name, for each repository that uses it.
  std::map<string, std::map<string, string>> mapping;
  std::vector<std::pair<string, string>> variables;

  // The loaders return what went wrong, or nothing.
  string LoadManifest(const string& path) {
    std::vector<string> lines;
    if (!ReadLines(path, &lines)) return "cannot read the runfiles manifest " + path;
    for (const string& line : lines) {
      const size_t space = line.find(' ', 1);
      if (space == string::npos) return "the runfiles manifest " + path + " has a bad line: " + line;
      // A leading space marks a line whose paths are escaped.
      if (line[0] == ' ') {
        manifest[Unescape(line.substr(1, space - 1))] = Unescape(line.substr(space + 1));
      } else {
        manifest[line.substr(0, space)] = line.substr(space + 1);
      }
    }
    return "";
  }

  string LoadMapping() {
    const string path = Find("_repo_mapping");
    if (!IsFile(path)) return "";
    std::vector<string> lines;
    if (!ReadLines(path, &lines)) return "cannot read the repository mapping " + path;
    for (const string& line : lines) {
      const size_t first = line.find(','), last = line.rfind(',');
      if (first == last) return "the repository mapping " + path + " has a bad line: " + line;
      mapping[line.substr(first + 1, last - first - 1)][line.substr(0, first)] =
          line.substr(last + 1);
    }
    return "";
  }

  string Canonical(const string& source, const string& apparent) const {
    const auto users = mapping.find(apparent);
    if (users == mapping.end()) return apparent;
    const auto exact = users->second.find(source);
    if (exact != users->second.end()) return exact->second;
    // A source that ends in `*` stands for all repositories of an extension.
    for (const auto& user : users->second) {
      const string prefix = Without(user.first, "*");
      if (!prefix.empty() && source.compare(0, prefix.size(), prefix) == 0) return user.second;
    }
    return apparent;
  }

  string Find(const string& path) const {
    // A manifest lists a directory, but not the files in it.
    for (size_t end = path.size(); end != 0 && end != string::npos; end = path.rfind('/', end - 1)) {
      const auto entry = manifest.find(path.substr(0, end));
      if (entry != manifest.end() && !entry->second.empty()) return entry->second + path.substr(end);
    }
    return folder.empty() ? "" : folder + "/" + path;
  }
};

Runfiles::Runfiles(std::shared_ptr<const Index> index, string source_repository)
    : index_(std::move(index)), source_repository_(std::move(source_repository)) {}

Runfiles::~Runfiles() {}

Runfiles* Runfiles::CreateForTest(string* error) { return CreateForTest("", error); }

Runfiles* Runfiles::CreateForTest(const string& source_repository, string* error) {
  return Create("", Variable("RUNFILES_MANIFEST_FILE"), Variable("TEST_SRCDIR"), source_repository,
                error);
}

Runfiles* Runfiles::Create(const string& argv0, string* error) { return Create(argv0, "", error); }

Runfiles* Runfiles::Create(const string& argv0, const string& source_repository, string* error) {
  return Create(argv0, Variable("RUNFILES_MANIFEST_FILE"), Variable("RUNFILES_DIR"),
                source_repository, error);
}

Runfiles* Runfiles::Create(const string& argv0, const string& runfiles_manifest_file,
                           const string& runfiles_dir, string* error) {
  return Create(argv0, runfiles_manifest_file, runfiles_dir, "", error);
}

Runfiles* Runfiles::Create(const string& argv0, const string& runfiles_manifest_file,
                           const string& runfiles_dir, const string& source_repository,
                           string* error) {
  string manifest = runfiles_manifest_file, folder = runfiles_dir;
  if (!IsFile(manifest) && !IsFolder(folder) && !argv0.empty()) folder = FolderBeside(argv0);
  if (!IsFile(manifest) && !folder.empty()) {
    manifest = folder + "/MANIFEST";
    if (!IsFile(manifest)) manifest = folder + "_manifest";
  }
  if (!IsFile(manifest)) manifest.clear();
  if (!IsFolder(folder)) folder = Without(manifest, "/MANIFEST");
  if (!IsFolder(folder)) folder = Without(manifest, "_manifest");
  if (!IsFolder(folder)) folder.clear();

  const auto index = std::make_shared<Index>();
  index->folder = folder;
  index->variables = {
      {"RUNFILES_MANIFEST_FILE", manifest}, {"RUNFILES_DIR", folder}, {"JAVA_RUNFILES", folder}};
  string problem;
  if (!manifest.empty()) {
    problem = index->LoadManifest(manifest);
  } else if (folder.empty()) {
    problem = "cannot find runfiles in the environment, or beside the program \"" + argv0 + "\"";
  }
  if (problem.empty()) problem = index->LoadMapping();
  if (problem.empty()) return new Runfiles(index, source_repository);
  if (error) *error = problem;
  return nullptr;
}

string Runfiles::Rlocation(const string& path) const { return Rlocation(path, source_repository_); }

string Runfiles::Rlocation(const string& path, const string& source_repository) const {
  const string padded = "/" + path + "/";
  if (path.empty() || Contains(path, "//") || Contains(padded, "/./") || Contains(padded, "/../")) {
    return "";
  }
  const size_t slash = path.find('/');
  if (slash == 0) return path;
  if (slash == string::npos) return index_->Find(path);
  return index_->Find(index_->Canonical(source_repository, path.substr(0, slash)) +
                      path.substr(slash));
}

const std::vector<std::pair<string, string>>& Runfiles::EnvVars() const {
  return index_->variables;
}

std::unique_ptr<Runfiles> Runfiles::WithSourceRepository(const string& source_repository) const {
  return std::unique_ptr<Runfiles>(new Runfiles(index_, source_repository));
}

}  // namespace runfiles
}  // namespace cpp
}  // namespace tools
}  // namespace bazel
