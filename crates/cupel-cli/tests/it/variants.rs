//! Several variants, and the commands that describe them.
