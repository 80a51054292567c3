//! What the stages tell the person while they work. Only the binary decides how it looks.

use crate::{Error, Location};

#[derive(Clone, Debug)]
pub enum Event {
    /// An error that did not end the command at once.
    Error(Error),
    Warning(Error),
    Info(String),
    /// Starlark's `print`.
    Print {
        location: Option<Location>,
        text: String,
    },
    /// A piece of work began, such as an action or a download. Sent again with the same `id`, it changes the words.
    Started {
        id: u64,
        description: String,
    },
    Finished {
        id: u64,
    },
    /// How many actions are done, of those known so far.
    Progress {
        done: usize,
        total: usize,
    },
    /// What a program wrote, under a heading if there is one.
    Output {
        heading: Option<String>,
        bytes: Vec<u8>,
    },
}

pub trait Reporter: Send + Sync {
    fn report(&self, event: Event);
}

impl<F: Fn(Event) + Send + Sync> Reporter for F {
    fn report(&self, event: Event) {
        self(event)
    }
}

impl Event {
    /// A new `id` for [`Event::Started`].
    pub fn next_id() -> u64 {
        static NEXT: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
        NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed)
    }
}
