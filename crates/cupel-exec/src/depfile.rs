//! Depfiles: the Make rules in which compilers and linkers list the files that they read.

/// The prerequisites of every rule, in order.
pub fn prerequisites(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut word = String::new();
    let mut after_colon = false;
    let mut chars = text.chars().filter(|&c| c != '\r').chain(['\n']).peekable();
    while let Some(c) = chars.next() {
        let ends_word = match c {
            '\\' => {
                let mut backslashes = 1;
                while chars.next_if_eq(&'\\').is_some() {
                    backslashes += 1;
                }
                // Backslashes are doubled only before a blank.
                let (kept, escaped, ends_word) = match chars.peek() {
                    Some(' ' | '\t') => (backslashes / 2, backslashes % 2 == 1, false),
                    Some('#' | ':') => (backslashes - 1, true, false),
                    Some('\n') => (backslashes - 1, false, chars.next().is_some()),
                    _ => (backslashes, false, false),
                };
                word.extend(std::iter::repeat_n('\\', kept));
                word.extend(chars.next_if(|_| escaped));
                ends_word
            }
            '$' => {
                chars.next_if_eq(&'$');
                word.push('$');
                false
            }
            ':' if !after_colon && chars.peek().is_some_and(|next| matches!(next, ' ' | '\t' | '\n' | '\\')) => {
                word.clear();
                after_colon = true;
                false
            }
            ' ' | '\t' | '\n' => true,
            _ => {
                word.push(c);
                false
            }
        };
        if ends_word && !word.is_empty() {
            let word = std::mem::take(&mut word);
            found.extend(after_colon.then_some(word));
        }
        after_colon &= c != '\n';
    }
    found
}

#[cfg(test)]
mod tests {
    use super::prerequisites;

    #[test]
    fn reads_what_compilers_write() {
        assert_eq!(prerequisites("a.o: a.c \\\n  /usr/b.h\\\r\n c:d.h"), ["a.c", "/usr/b.h", "c:d.h"]);
        assert_eq!(prerequisites("a\\ b.o b.o : a\\ b.c $$x\\#.h w\\x\n\nb.h:\nz: y"), ["a b.c", "$x#.h", "w\\x", "y"]);
        assert_eq!(prerequisites("o:\\\n a\\\\ b\\\\\\ c"), ["a\\", "b\\ c"]);
        assert!(prerequisites("no rule here\\").is_empty());
    }
}
