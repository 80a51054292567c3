// Finds a program's data files, in a runfiles folder or through a manifest.
//
//   std::string error;
//   std::unique_ptr<Runfiles> runfiles(
//       Runfiles::Create(argv[0], BAZEL_CURRENT_REPOSITORY, &error));
//   std::string path = runfiles->Rlocation("my_module/data/table.txt");

#ifndef CUPEL_TOOLS_CPP_RUNFILES_RUNFILES_H_
#define CUPEL_TOOLS_CPP_RUNFILES_RUNFILES_H_

// Programs have come to rely on this header for <functional> and <map>.
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace bazel {
namespace tools {
namespace cpp {
namespace runfiles {

// Each factory returns an object that the caller owns, or null with the reason in `error`.
// `source_repository` is the canonical name of the repository whose names for other
// repositories apply; without it, that is the main repository.
class Runfiles {
 public:
  virtual ~Runfiles();
  Runfiles(const Runfiles&) = delete;
  Runfiles& operator=(const Runfiles&) = delete;

  // For a test: looks at RUNFILES_MANIFEST_FILE and TEST_SRCDIR.
  static Runfiles* CreateForTest(std::string* error = nullptr);
  static Runfiles* CreateForTest(const std::string& source_repository,
                                 std::string* error = nullptr);

  // For a program: looks at RUNFILES_MANIFEST_FILE and RUNFILES_DIR, then beside `argv0`.
  static Runfiles* Create(const std::string& argv0, std::string* error = nullptr);
  static Runfiles* Create(const std::string& argv0, const std::string& source_repository,
                          std::string* error = nullptr);

  // The same, with the given paths in place of the environment's.
  static Runfiles* Create(const std::string& argv0, const std::string& runfiles_manifest_file,
                          const std::string& runfiles_dir, std::string* error = nullptr);
  static Runfiles* Create(const std::string& argv0, const std::string& runfiles_manifest_file,
                          const std::string& runfiles_dir, const std::string& source_repository,
                          std::string* error = nullptr);

  // Where `repository/package/file` is. The file need not exist. The result is empty if the
  // path is not normalized, or if there is only a manifest and that lacks it.
  std::string Rlocation(const std::string& path) const;
  std::string Rlocation(const std::string& path, const std::string& source_repository) const;

  // The variables with which a child process finds the same runfiles.
  const std::vector<std::pair<std::string, std::string>>& EnvVars() const;

  // The same runfiles, as another repository names them.
  std::unique_ptr<Runfiles> WithSourceRepository(const std::string& source_repository) const;

 private:
  struct Index;
  Runfiles(std::shared_ptr<const Index> index, std::string source_repository);

  std::shared_ptr<const Index> index_;
  std::string source_repository_;
};

}  // namespace runfiles
}  // namespace cpp
}  // namespace tools
}  // namespace bazel

#endif  // CUPEL_TOOLS_CPP_RUNFILES_RUNFILES_H_
