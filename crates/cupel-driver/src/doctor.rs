//! `cupel doctor`: what this machine and this workspace offer a build, and how to get what they lack.

use cupel_base::memo::{Context, Engine, Key};
use cupel_base::{Error, Result, memo_key};
use cupel_options::BuildOptions;
use cupel_repos::commands::Editions;
use cupel_rules::{Availability, Finding};
use serde::{Deserialize, Serialize};

use crate::{Failure, Session, engine, sdks};

pub struct Topic {
    pub title: &'static str,
    pub findings: Vec<Finding>,
    pub remark: Option<String>,
}

#[derive(Serialize, Deserialize)]
enum Survey {
    Compilers,
    Targets,
    Cuda(BuildOptions),
    Sdks,
}

memo_key!(Survey);

impl Key for Survey {
    type Output = Vec<Finding>;

    async fn compute(&self, ctx: &Context) -> Result<Vec<Finding>> {
        match self {
            Survey::Compilers => cupel_rules::survey_compilers(ctx).await,
            Survey::Targets => cupel_rules::survey_targets(ctx).await,
            Survey::Cuda(options) => cupel_rules::survey_cuda(ctx, options).await,
            Survey::Sdks => sdks::survey_sdks(ctx).await,
        }
    }

    fn describe(&self) -> Option<String> {
        None
    }
}

/// A survey that fails is a finding too: the others are wanted all the more.
pub fn doctor(session: &Session) -> Result<Vec<Topic>, Failure> {
    let options = session.for_each_target()?.remove(0).options.build;
    engine::evaluate(session, |engine| {
        let survey = |title, name, key: Survey| {
            let findings = engine.get(key).map_or_else(|error| vec![broken(name, &error)], |found| found.to_vec());
            Topic { title, findings, remark: None }
        };
        let mut sdks = survey("SDKs", "workspace", Survey::Sdks);
        sdks.remark = sdks.findings.is_empty().then(|| match session.places.has_workspace() {
            true => "This workspace declares none with `local_sdk`.".to_owned(),
            false => "A workspace declares them, and this folder is in none.".to_owned(),
        });
        Ok(vec![
            survey("Compilers", "host", Survey::Compilers),
            survey("Targets", "targets", Survey::Targets),
            survey("CUDA", "toolkit", Survey::Cuda(options.clone())),
            sdks,
            sandboxes(session),
            modules(engine),
        ])
    })
}

fn broken(name: &str, error: &Error) -> Finding {
    let place = error.location.iter().map(|location| format!("at {location}"));
    let notes = error.notes.iter().map(|note| note.message.clone());
    let detail: Vec<_> = [error.message.clone()].into_iter().chain(place).chain(notes).collect();
    let remedy = Some(error.help.join("\n")).filter(|help| !help.is_empty());
    Finding { remedy, ..Finding::broken(name, detail.join("\n")) }
}

fn sandboxes(session: &Session) -> Topic {
    let kinds = cupel_exec::survey_sandboxes(&session.places.user_root);
    let best = kinds.iter().position(|(_, tried)| tried.is_ok());
    let finding = |(place, (name, tried)): (usize, &(&str, Result<()>))| match tried {
        Ok(()) => Finding::found(*name, if best == Some(place) { "the default here" } else { "by `--spawn_strategy`" }),
        Err(error) => Finding { state: Availability::Missing, ..broken(name, error) },
    };
    Topic {
        title: "Sandboxes, the best first",
        findings: kinds.iter().enumerate().map(finding).collect(),
        remark: None,
    }
}

fn modules(engine: &Engine) -> Topic {
    let title = "Modules that Cupel has an edition of";
    let chosen = match engine.get(Editions) {
        Ok(chosen) => chosen,
        Err(error) => return Topic { title, findings: vec![broken("workspace", &error)], remark: None },
    };
    let registered = match chosen.toolchains.as_slice() {
        [] => "it registers none".to_owned(),
        patterns => format!("it registers {}", patterns.join(", ")),
    };
    let remark = format!(
        "`--builtin_modules=never` takes the real ones. A C++ toolchain from a registry module comes before Cupel's \
         own only if MODULE.bazel registers it; {registered}."
    );
    let findings = chosen.modules.iter().map(|(name, edition)| Finding::found(name, edition)).collect();
    Topic { title, findings, remark: Some(remark) }
}
