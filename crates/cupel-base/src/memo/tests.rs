//! The engine on a toy graph: each file holds a number and the names of the files to add to it.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::*;
use crate::codec::Volatile;
use crate::{Depset, Event, Result, Store, error};

#[derive(Serialize, Deserialize)]
struct Numbers(String);

/// A volatile node.
#[derive(Serialize, Deserialize)]
struct Words(String);

crate::memo_key!(Numbers, Words);

impl Key for Words {
    type Output = (Vec<String>, Volatile<()>);

    async fn compute(&self, ctx: &Context) -> Result<Self::Output> {
        ctx.count(Counter::PackagesLoaded);
        let bytes = ctx.read_file(&ctx.workspace().join(&self.0))?.ok_or_else(|| error!("no `{}`", self.0))?;
        Ok((String::from_utf8_lossy(&bytes).split_whitespace().map(Into::into).collect(), Volatile::new(())))
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

impl Key for Numbers {
    type Output = Depset<u32>;

    async fn compute(&self, ctx: &Context) -> Result<Depset<u32>> {
        ctx.count(Counter::TargetsAnalyzed);
        let words = ctx.blocking(|| ctx.block_on(ctx.get(Words(self.0.clone()))))?;
        let below = ctx.try_get_all(words.0[1..].iter().cloned().map(Numbers)).await?;
        Ok(Depset::new(words.0[0].parse(), below.iter().map(|numbers| Depset::clone(numbers))))
    }

    fn describe(&self) -> Option<String> {
        Some(self.0.clone())
    }
}

/// The sum under `top`, how many files were read, and how many nodes were computed.
fn command(root: &Path, edits: &[(&str, &str)]) -> Result<(u32, usize, usize)> {
    edits.iter().for_each(|(name, text)| std::fs::write(root.join(name), text).unwrap());
    let state = root.join("state");
    let engine = Engine::builder(Store::open(&state, || panic!()), root, &state, Arc::new(|_: Event| {})).build();
    let outcome = engine.evaluate(Numbers("top".into()));
    engine.save()?;
    let sum = outcome?.value.flatten().into_iter().sum();
    Ok((sum, engine.count(Counter::PackagesLoaded), engine.count(Counter::TargetsAnalyzed)))
}

#[test]
fn only_what_changed_is_computed() {
    let root = tempfile::tempdir().unwrap();
    let run = |edits| command(root.path(), edits).unwrap();
    assert_eq!(run(&[("top", "1 mid"), ("mid", "10 low"), ("low", "100")]), (111, 3, 3));
    assert_eq!(run(&[]), (111, 0, 0));
    assert_eq!(run(&[("low", "100 ")]), (111, 1, 1));
    assert_eq!(run(&[("low", "200")]), (211, 3, 3));
    assert_eq!(run(&[("top", "2 mid")]), (212, 1, 1));
}

#[test]
fn a_cycle_is_an_error_and_a_reversed_edge_is_not() {
    let root = tempfile::tempdir().unwrap();
    let run = |edits| command(root.path(), edits);
    assert_eq!(run(&[("top", "1 a b"), ("a", "2 b"), ("b", "4")]).unwrap().0, 7);
    let error = run(&[("b", "4 a")]).unwrap_err();
    assert_eq!(error.notes[0].message, "a\n  needs b\n  needs a");
    assert_eq!(run(&[("a", "8")]).unwrap().0, 13);
}

#[test]
fn depth_costs_no_stack() {
    let root = tempfile::tempdir().unwrap();
    (1..5000).for_each(|n| std::fs::write(root.path().join(n.to_string()), format!("{n} {}", n - 1)).unwrap());
    let sum = (0..5000).sum::<u32>();
    assert_eq!(command(root.path(), &[("top", "0 4999"), ("0", "0")]).unwrap().0, sum);
    assert_eq!(command(root.path(), &[("top", "5000 4999")]).unwrap(), (sum + 5000, 1, 1));
}
