//! What an interpreter's arguments tell it to run.

use std::path::Path;

/// Each list is parted by spaces.
struct Syntax {
    names: &'static str,
    /// What gives it a module or the code itself, in place of a script.
    inline: &'static str,
    /// Options whose value is not the script.
    valued: &'static str,
    /// Those whose value lists places to load code from.
    search: &'static str,
    verbs: &'static str,
    /// Whether the first plain word names a class, unless it is a source file or follows a verb.
    has_classes: bool,
    /// Whether `-ab` means `-a -b`.
    clusters: bool,
}

const SHELLS: &str = "sh bash dash zsh ksh fish";
const PLAIN: Syntax = Syntax {
    names: "",
    inline: "",
    valued: "",
    search: "",
    verbs: "",
    has_classes: false,
    clusters: true,
};
const INTERPRETERS: &[Syntax] = &[
    Syntax { names: "python pypy", inline: "-c -m", valued: "-W -X", ..PLAIN },
    Syntax {
        names: SHELLS,
        inline: "-c -s --command",
        valued: "-o -O --rcfile --init-file",
        ..PLAIN
    },
    Syntax {
        names: "node nodejs",
        inline: "-e --eval -p --print",
        valued: "-r --require --import --loader --experimental-loader --env-file \
            --env-file-if-exists -C --conditions --disable-warning --dns-result-order --title",
        ..PLAIN
    },
    Syntax {
        names: "bun",
        inline: "-e --eval -p --print",
        valued: "-r --require --import --preload --env-file -c --config --cwd",
        verbs: "run",
        ..PLAIN
    },
    Syntax {
        names: "deno",
        inline: "eval",
        valued: "-c --config --import-map --cert --preload -L --log-level",
        verbs: "run",
        ..PLAIN
    },
    Syntax { names: "ruby", inline: "-e", valued: "-I -r -C -E", ..PLAIN },
    Syntax { names: "perl", inline: "-e -E", valued: "-I -M -m", ..PLAIN },
    Syntax { names: "php", inline: "-r", valued: "-c -d -z", ..PLAIN },
    Syntax { names: "lua", inline: "-e", valued: "-l", ..PLAIN },
    Syntax {
        names: "java",
        inline: "-m --module",
        valued: "--add-opens --add-modules",
        search: "-cp -classpath --class-path -p --module-path",
        verbs: "-jar",
        has_classes: true,
        clusters: false,
    },
    Syntax { names: "dotnet", valued: "-c", verbs: "run exec", clusters: false, ..PLAIN },
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Subject {
    /// The argument at this index.
    Script(usize),
    /// A module or a text, which this many of the first arguments name.
    Inline(usize),
}

pub(crate) fn is_interpreter(program: &Path) -> bool {
    syntax_of(program).is_some()
}

pub(crate) fn is_shell(program: &Path) -> bool {
    syntax_of(program).is_some_and(|syntax| syntax.names == SHELLS)
}

/// Whether the command gives a shell a text to run, and no script.
pub fn is_shell_line(command: &[String]) -> bool {
    let Some((program, arguments)) = command.split_first() else { return false };
    is_shell(program.as_ref())
        && matches!(subject(program.as_ref(), arguments), Some(Subject::Inline(_)))
}

/// None if the program is no interpreter.
pub(crate) fn subject(program: &Path, arguments: &[String]) -> Option<Subject> {
    let syntax = syntax_of(program)?;
    let mut at = 0;
    while let Some(word) = arguments.get(at) {
        match syntax.option_in(word) {
            Some((option, is_attached)) => {
                at += if is_attached { 1 } else { 2 };
                if has(syntax.inline, &option) {
                    break;
                }
            }
            None if word.starts_with('-') || has(syntax.verbs, word) => at += 1,
            None if syntax.is_class(word, &arguments[..at]) => {
                return Some(Subject::Inline(at + 1));
            }
            None => return Some(Subject::Script(at)),
        }
    }
    Some(Subject::Inline(at.min(arguments.len())))
}

/// The values of the options that list places to load code from.
pub(crate) fn search_paths(command: &[String]) -> impl Iterator<Item = &str> {
    let options = command.first().and_then(|it| syntax_of(it.as_ref())).map_or("", |it| it.search);
    let words = command.iter().flat_map(|word| word.splitn(2, '='));
    let pairs = words.clone().zip(words.skip(1));
    pairs.filter(move |(option, _)| has(options, option)).map(|(_, list)| list)
}

fn syntax_of(program: &Path) -> Option<&'static Syntax> {
    let name = program.file_name()?.to_string_lossy();
    let name = name.trim_end_matches(|each: char| each.is_ascii_digit() || each == '.');
    INTERPRETERS.iter().find(|syntax| has(syntax.names, name))
}

fn has(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|each| each == word)
}

impl Syntax {
    fn is_class(&self, word: &str, before: &[String]) -> bool {
        self.has_classes && !word.ends_with(".java") && !before.iter().any(|it| has(self.verbs, it))
    }

    /// The option in this word that takes a value, and whether the word holds that too.
    fn option_in(&self, word: &str) -> Option<(String, bool)> {
        let is_known =
            |option: &str| [self.inline, self.valued, self.search].iter().any(|it| has(it, option));
        let name = word.split('=').next().unwrap_or(word);
        if is_known(name) {
            return Some((name.into(), name != word));
        }
        let letters = word.strip_prefix('-').filter(|_| self.clusters)?;
        let options = letters.char_indices().take_while(|(_, each)| each.is_ascii_alphanumeric());
        options
            .map(|(at, letter)| (format!("-{letter}"), at + 1 < letters.len()))
            .find(|(option, _)| is_known(option))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_interpreter_has_its_own_options() {
        let read = |line: &str| {
            let words = Vec::from_iter(line.split(' ').map(String::from));
            subject(Path::new(&words[0]), &words[1..]).map(|subject| match subject {
                Subject::Script(at) => format!("script {}", words[at + 1]),
                Subject::Inline(count) => words[1..=count].join(" "),
            })
        };
        for line in [
            "bash -e s -c a",
            "bash -euo pipefail s",
            "deno run -A -c deno.json s",
            "php -c x.ini -dmemory_limit=1G -f s",
            "ruby -I lib -rset s",
            "perl -c -Mstrict -Ilib s",
            "/bin/python3.12 -I -X dev -Wignore::DeprecationWarning s -m a",
            "node --env-file=.env -r a --experimental-strip-types s",
            "node --disable-warning DEP0040 --env-file-if-exists .env s",
            "java -Xmx1g -ea -jar s",
        ] {
            assert_eq!(read(line).unwrap(), "script s", "{line}");
        }
        for (line, named) in [
            ("python3 -u -m a b", "-u -m a"),
            ("python3 -uma b", "-uma"),
            ("bash -lc a b", "-lc a"),
            ("node --eval=a b", "--eval=a"),
            ("php -r a b", "-r a"),
            ("deno eval a b", "eval a"),
            ("python3 -c", "-c"),
            ("sh", ""),
            ("java -cp a.jar:b.jar a.Main c", "-cp a.jar:b.jar a.Main"),
        ] {
            assert_eq!(read(line).unwrap(), named, "{line}");
        }
        assert_eq!(read("server s"), None);
    }

    #[test]
    fn a_shells_line_is_told_from_its_script() {
        let lines = ["/bin/bash -e -c a", "sh -lc a", "bash --norc s", "sh s -c", "python3 -c a"];
        let is_line =
            |line: &str| is_shell_line(&Vec::from_iter(line.split(' ').map(String::from)));
        assert_eq!(lines.map(is_line), [true, true, false, false, false]);
    }
}
