//! The bounds on one run of Starlark code. The language has no endless loops, but it has some that outlast any user.

use std::cell::Cell;

use cupel_base::memo::Context;
use cupel_base::memory::Allowance;
use cupel_base::{Error, Result, error};
use starlark::eval::Evaluator;

/// Deeper than any code that does not recurse.
const MAX_CALL_DEPTH: usize = 300;

const STEPS_FLAG: &str = "max_computation_steps";
const USUAL_STEPS: u64 = 200_000_000;
/// Any limit allows these, so most runs need not depend on the flag.
const FREE_STEPS: u64 = 1000;

pub(crate) struct Limits<'a> {
    context: &'a Context,
    steps: u64,
    _memory: Allowance,
}

impl<'a> Limits<'a> {
    pub fn impose(eval: &mut Evaluator, context: &'a Context) -> Result<Limits<'a>> {
        let given = context.unobserved_setting(STEPS_FLAG).last().and_then(|steps| steps.parse::<u64>().ok());
        let steps = given.filter(|&steps| steps > 0).unwrap_or(USUAL_STEPS).max(FREE_STEPS);
        let set = eval.set_max_callstack_size(MAX_CALL_DEPTH).and_then(|()| eval.set_max_tick_count(steps));
        set.map_err(|error| Error::internal(error.to_string()))?;
        // The crate asks again on its way out, and a second stop would replace the one that has a place.
        let has_stopped = Cell::new(false);
        eval.set_check_cancelled(Box::new(move || Allowance::is_spent() && !has_stopped.replace(true)));
        Ok(Limits { context, steps, _memory: Allowance::grant(context) })
    }

    /// Ends the run. If a limit stopped it, the error says so.
    pub fn judge<T>(self, eval: &Evaluator, result: Result<T>) -> Result<T> {
        let steps = eval.get_total_tick_count();
        if steps > FREE_STEPS {
            self.context.setting(STEPS_FLAG);
        }
        let cause = if steps > self.steps {
            error!("Starlark code takes more than {} steps", self.steps)
                .help(format!("a step is a call or a round of a loop; `--{STEPS_FLAG}` sets the limit"))
        } else if result.is_err() && Allowance::is_spent() {
            error!("Starlark code needs more than {} GiB of memory", Allowance::BYTES >> 30)
                .help("values stay until the code ends; in a loop, use `append` and `join` in place of `+`")
        } else {
            return result;
        };
        Err(match (result, self.context.describe()) {
            (Err(stop), _) if stop.location.is_some() => {
                cause.edit(|it| (it.location, it.stack) = (stop.location.clone(), stop.stack.clone()))
            }
            (_, Some(work)) => cause.note(format!("this happened in {work}")),
            (_, None) => cause,
        })
    }
}
