//! The part that generated launcher scripts share: finding their runfiles.

use cupel_plan::quote;

/// POSIX shell that exports as `RUNFILES_DIR` the absolute path of the runfiles folder that holds `file`.
///
/// It starts no process unless the launcher was reached through a link. A program that is another's data has no
/// folder of its own, and uses the one in the environment or the one that it lies in.
pub fn find_runfiles(file: &str) -> String {
    let file = quote(file);
    format!(
        r#"_self=$0 _root=${{RUNFILES_DIR:-/dev/null}}
while [ ! -e "$_root"/{file} ]; do
  unset RUNFILES_MANIFEST_FILE
  case $_self in /*) ;; *) _self=$PWD/${{_self#./}} ;; esac
  for _root in "$_self.runfiles" "${{_self%.runfiles/*}}.runfiles"; do
    [ ! -e "$_root"/{file} ] || break 2
  done
  if [ ! -L "$_self" ]; then
    echo "$0: cannot find its runfiles: keep the .runfiles folder beside the program" >&2
    exit 1
  fi
  _link=$(readlink "$_self")
  case $_link in /*) _self=$_link ;; *) _self=${{_self%/*}}/$_link ;; esac
done
case $_root in /*) ;; *) _root=$PWD/$_root ;; esac
export RUNFILES_DIR="$_root"
"#
    )
}

/// A shell word for a path in the runfiles, once they are found.
pub fn in_runfiles(path: &str) -> String {
    format!(r#""$RUNFILES_DIR"/{}"#, quote(path))
}
