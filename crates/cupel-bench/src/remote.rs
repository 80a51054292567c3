//! How many of a simulated executor's workers a build keeps busy.

use std::fs;
use std::time::Duration;

use cupel_testbed::Simulation;

use crate::Result;
use crate::measure::Checkout;

const WORKERS: usize = 500;
const LAYERS: usize = 10;
const WIDTH: usize = 2 * WORKERS;

/// Each action reads a source of its own and two outputs of the layer below.
fn write(root: &std::path::Path) -> std::io::Result<()> {
    fs::write(root.join("MODULE.bazel"), "")?;
    (0..LAYERS).try_for_each(|layer| {
        let (folder, mut build) = (root.join(format!("layer{layer}")), String::new());
        fs::create_dir(&folder)?;
        for at in 0..WIDTH {
            let below =
                layer.checked_sub(1).map(|it| format!("'//layer{it}:r{at}', '//layer{it}:r{}'", (at + 37) % WIDTH));
            build += &format!(
                "genrule(name = 'r{at}', srcs = ['{at}.in', {}], outs = ['{at}.out'], cmd = 'cat $(SRCS) > $@', \
                 visibility = ['//visibility:public'])\n",
                below.unwrap_or_default()
            );
            fs::write(folder.join(format!("{at}.in")), format!("{layer} {at}\n"))?;
        }
        fs::write(folder.join("BUILD"), build)
    })
}

/// The busy share of the workers, in percent, from the first action's start to the last one's.
pub fn busy_share(program: &str) -> Result<f64> {
    let simulation = Simulation::start(WORKERS, Duration::from_millis(50), Duration::from_secs(1));
    let (checkout, top) = (Checkout::new(write)?, format!("//layer{}:all", LAYERS - 1));
    let flags = [format!("--remote_executor=grpc://127.0.0.1:{}", simulation.server.port), format!("--jobs={WORKERS}")];
    checkout.run(&[program, "build", &flags[0], &flags[1], &top])?;
    match simulation.load() {
        (actions, busy) if actions == LAYERS * WIDTH => Ok(100.0 * busy / WORKERS as f64),
        (actions, _) => Err(format!("`{program}` had {actions} actions run, not {}", LAYERS * WIDTH).into()),
    }
}
