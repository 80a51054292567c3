//! `cupel init`.

use crate::common::{Workspace, missing};

/// A folder that is in no workspace.
fn bare(archive: &str) -> Workspace {
    let ws = Workspace::new(archive);
    ws.remove("MODULE.bazel");
    ws
}

#[test]
fn a_new_project_passes_its_test_and_is_never_overwritten() {
    let ws = bare("");
    ws.ok("init '3 My App'").says("Next: cd '3 My App' && cupel test //...");
    ws.ok("-C '3 My App' test //...").says("1 passed");
    ws.ok("-C '3 My App' run :main").prints("2\n4\n6");
    ws.write("other/main.cc", "mine");
    ws.fails(2, "init other").says("already has `main.cc`");
    assert!(ws.read("other/main.cc") == "mine" && !ws.exists("other/MODULE.bazel"));
}

#[test]
fn so_does_a_cuda_project() {
    let (ws, Some(toolkit)) = (bare(""), crate::cuda::toolkit()) else { return };
    ws.ok("init --language=cuda");
    ws.cupel("test //...").env("CUDA_PATH", toolkit).ok().says("1 passed");
}

const CMAKE: &str = r#"
    -- CMakeLists.txt --
    cmake_minimum_required(VERSION 3.15)
    project(Demo VERSION 1.2 LANGUAGES C CXX)
    option(DEMO_FAST "Use the fast path" OFF)
    option(DEMO_TOOL "Build the tool" ON)
    option(DEMO_IDLE "Does nothing" OFF)
    file(WRITE ${CMAKE_SOURCE_DIR}/src/detail.h "// changed by CMake\n")
    configure_file(version.h.in version.h)
    add_library(core src/core.cc src/plain.c $<IF:$<BOOL:${DEMO_FAST}>,src/fast.cc,src/slow.cc>)
    target_include_directories(core PUBLIC include PRIVATE ${CMAKE_BINARY_DIR})
    target_compile_definitions(core PUBLIC "WHO=\"a $b\"" PRIVATE INSIDE)
    target_link_libraries(core PUBLIC m)
    add_library(plugin SHARED src/slow.cc)
    add_executable(check check.cc)
    target_link_libraries(check core)
    if(DEMO_TOOL)
      add_executable(tool tool.c)
    endif()
    add_custom_target(docs COMMAND true)
    enable_testing()
    add_test(NAME check COMMAND check ${CMAKE_SOURCE_DIR}/data.txt)
    add_test(NAME script COMMAND sh -c true)
    if(DEMO_TOOL)
      add_test(NAME one COMMAND tool 1)
      add_test(NAME two COMMAND tool "2 3")
    endif()
    -- version.h.in --
    #define VERSION "@PROJECT_VERSION@"
    -- include/demo/core.h --
    const char* version();
    const char* path();
    -- src/detail.h --
    // as it was
    -- src/core.cc --
    #include <demo/core.h>
    #include "detail.h"
    #include "version.h"
    const char* version() { return INSIDE ? VERSION : ""; }
    -- src/plain.c --
    int class;
    -- src/fast.cc --
    const char* path() { return "fast"; }
    -- src/slow.cc --
    const char* path() { return "slow"; }
    -- tool.c --
    #include "main.c"
    -- main.c --
    int main(int count, char** words) { return count != 2; }
    -- data.txt --
    -- check.cc --
    #include <cstdio>
    #include "demo/core.h"
    #ifdef INSIDE
    #error a private macro was passed on
    #endif
    int main(int, char** words) { std::printf("%s %s %s\n", WHO, version(), path()); return !std::fopen(words[1], "r"); }
"#;

#[test]
fn a_cmake_project_becomes_rules_and_switches() {
    if missing("cmake") {
        return;
    }
    let ws = bare(CMAKE);
    ws.ok("init --from-cmake").says("custom target `docs`").says("`script`").says("`DEMO_IDLE`");
    assert_eq!(ws.read("src/detail.h"), "// as it was\n");
    ws.ok("test //...").says("3 passed");
    assert!(ws.exists("bazel-bin/libplugin.so"));
    ws.ok("run :check").prints("a $b 1.2 slow");
    ws.ok("run :check --//:demo_fast").prints("a $b 1.2 fast");
    ws.ok("test //... --//:demo_tool=false").says("1 passed, 2 skipped");
    ws.ok("options").says("Use the fast path");
    ws.fails(2, "init --from-cmake").says("overwrites nothing");
}

#[test]
fn cmake_gets_options_and_its_errors_are_shown() {
    if missing("cmake") {
        return;
    }
    let ws = bare(
        r#"
        -- sub/CMakeLists.txt --
        cmake_minimum_required(VERSION 3.15)
        project(p C)
        if(NOT MAIN)
          message(FATAL_ERROR "set MAIN")
        endif()
        add_custom_command(OUTPUT made.c COMMAND touch made.c)
        add_executable(app ../${MAIN} made.c)
        -- main.c --
        int main(void) { return 0; }
    "#,
    );
    ws.fails(2, "init --from-cmake").says("`--cmake_source`");
    ws.fails(1, "init --from-cmake --cmake_source=sub").says("set MAIN");
    ws.ok("init --from-cmake --cmake_source=sub -- -DMAIN=main.c").says("`app` needs `made.c`");
    ws.ok("run :app");
}

#[test]
fn the_ways_in_which_cmake_projects_link_and_find_files() {
    if missing("cmake") || missing("ninja") {
        return;
    }
    let ws = bare(
        r#"
        -- CMakeLists.txt --
        cmake_minimum_required(VERSION 3.16)
        project(p C)
        option(USE_A "" OFF)
        option(USE_B "" OFF)
        option(EXTRA "" OFF)
        if(USE_A OR USE_B OR EXTRA)
          add_executable(extra helper.c)
        endif()
        configure_file(where.h.in where.h)
        add_library(ping ping.c)
        add_library(pong pong.c back.c)
        target_link_libraries(ping pong)
        target_link_libraries(pong ping)
        target_sources(ping PRIVATE last.c)
        set_source_files_properties(back.c PROPERTIES COMPILE_DEFINITIONS OTHER)
        add_library(registered registered.c)
        add_executable(helper helper.c)
        add_executable(main main.c)
        target_link_libraries(main ping -Wl,--whole-archive registered -Wl,--no-whole-archive)
        target_include_directories(main PRIVATE ${CMAKE_BINARY_DIR})
        target_precompile_headers(main PRIVATE pre/first.h)
        target_compile_options(ping PRIVATE -include ${CMAKE_SOURCE_DIR}/pre/forced.h)
        target_compile_definitions(main PRIVATE DATA="${CMAKE_SOURCE_DIR}/data/x")
        enable_testing()
        add_test(NAME main COMMAND main $<TARGET_FILE:helper>)
        add_test(NAME here COMMAND helper WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/data)
        -- where.h.in --
        #define WHERE "@CMAKE_SOURCE_DIR@/data/x"
        -- data/x --
        -- pre/first.h --
        #include <stdio.h>
        #include <stdlib.h>
        -- pre/forced.h --
        int pong(void);
        -- ping.c --
        int ping(void) { return pong(); }
        -- pong.c --
        int back(void);
        int pong(void) { return back(); }
        -- back.c --
        int last(void);
        int back(void) { return last(); }
        -- last.c --
        int last(void) { return 0; }
        -- registered.c --
        extern int is_registered;
        __attribute__((constructor)) static void enter(void) { is_registered = 1; }
        -- helper.c --
        int main(void) { return 0; }
        -- main.c --
        #include "where.h"
        int is_registered, ping(void);
        int main(int count, char** words) {
          return ping() || !is_registered || !fopen(DATA, "r") || !fopen(WHERE, "r") || system(words[1]);
        }
    "#,
    );
    ws.ok("init --from-cmake -- -G Ninja").says("`here`");
    // Unlike lld, this linker reads each archive once.
    ws.ok("test :main --linkopt=-fuse-ld=bfd --features=-supports_start_end_lib --dynamic_mode=off");
    ws.fails(1, "build :extra").says("incompatible");
    for flags in ["--//:use_b", "--//:use_a --//:extra_option"] {
        ws.ok(&format!("build :extra {flags}"));
    }
}
