//! Scheduling, the sandbox, the action cache and tests.
