//! Where a live object has a random value as a whole, every other text that prints it follows exactly.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use regex::{Captures, Regex};
use serde_json::Value;

use super::{decoded, edit_random, text};

/// How many values are looked for in other texts. A CR's values can make a chart draw any number.
const MAX_DRAWN: usize = 200;
/// A shorter value could be within another text by chance.
const SHORTEST_DISTINCTIVE: usize = 6;
const CERTIFICATE: &str = "-----BEGIN CERTIFICATE-----";

static BASE64: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new("[A-Za-z0-9+/]{8,}={0,2}").ok());

/// One random value: what each of the two runs has drawn, and what the cluster has.
struct Draw {
    runs: [String; 2],
    live: String,
}

/// The random values that a chart's live objects have as a whole, the longest first.
pub(crate) struct Drawn(Vec<Draw>);

impl Drawn {
    /// Takes each object as the first run has it, as the second has it, and as the cluster has it.
    pub(in crate::chart) fn find<'a>(
        objects: impl Iterator<Item = (&'a Value, &'a Value, &'a Value)>,
    ) -> Self {
        let mut candidates = Vec::new();
        for (manifest, second, live) in objects {
            edit_random(&mut manifest.clone(), second, live, &mut |first, second, live| {
                let (runs, live) =
                    ([first, second].map(|text| text.trim().to_owned()), live?.trim().to_owned());
                let is_whole = text::is_all_random(&runs[0], &runs[1]) || text::is_pem_block(&runs[0]);
                candidates.extend(is_whole.then_some(Draw { runs, live }));
                None
            });
        }
        candidates.truncate(MAX_DRAWN);
        candidates.sort_by_key(|draw| draw.runs[0].len());
        let mut drawn = Self(Vec::new());
        for draw in candidates {
            if !drawn.explains(&draw.runs[0], &draw.runs[1]) {
                drawn.0.insert(0, draw);
            }
        }
        drawn
    }

    /// Puts the live values into both runs. A text that is one of them as a whole stays different in `second`, so that
    /// its own live value still wins.
    pub(in crate::chart) fn put_into(&self, manifest: &mut Value, second: &mut Value) {
        let first = manifest.clone();
        edit_random(manifest, second, &Value::Null, &mut |first, _, _| Some(self.replace(0, first)));
        edit_random(second, &first, &Value::Null, &mut |second, _, _| {
            self.0.iter().all(|draw| draw.runs[1] != second.trim()).then(|| self.replace(1, second))
        });
    }

    /// Whether an object is to get a new certificate beside one from an earlier run, such as its CA's. The key of
    /// that CA is gone, so the two would not fit.
    pub(in crate::chart) fn mixes_certificates(
        &self,
        manifest: &Value,
        second: &Value,
        live: &Value,
    ) -> bool {
        let (mut has_earlier, mut has_new) = (false, false);
        edit_random(&mut manifest.clone(), second, live, &mut |first, second, live| {
            if first.contains(CERTIFICATE) {
                has_earlier |= self.replace(0, first) != first;
                has_new |= live.is_none() && !self.explains(first, second);
            }
            None
        });
        has_earlier && has_new
    }

    /// Whether two runs differ in nothing but these values.
    fn explains(&self, first: &str, second: &str) -> bool {
        self.replace(0, first) == self.replace(1, second)
    }

    /// A text of one run with the live values, also within what is in base64.
    fn replace(&self, run: usize, text: &str) -> String {
        let plain = |text: &str| {
            self.0.iter().fold(text.to_owned(), |text, Draw { runs, live }| {
                let is_certain = runs[run].len() >= SHORTEST_DISTINCTIVE || runs[run] == text;
                if is_certain { text.replace(&runs[run], live) } else { text }
            })
        };
        let within = |found: &Captures<'_>| {
            decoded(&found[0])
                .map_or_else(|| found[0].to_owned(), |text| BASE64_STANDARD.encode(plain(&text)))
        };
        BASE64.iter().fold(plain(text), |text, base64| base64.replace_all(&text, within).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::keep;
    use super::*;

    fn drawn_in(first: &Value, second: &Value, live: &Value) -> Drawn {
        Drawn::find([(first, second, live)].into_iter())
    }

    #[test]
    fn whatever_prints_a_password_follows_the_values_and_has_the_live_one() {
        let run = |user: &str, password: &str, other: &str| {
            let basic = BASE64_STANDARD.encode(format!("{user}:{password}"));
            json!({"data": {
                user: password, "password": password, "other": other, "basic": basic,
                "url": format!("db://{user}:{}@{user}-host", if user == "al" { password } else { other }),
                "config": BASE64_STANDARD.encode(json!({"user": user, "auth": basic}).to_string()),
            }})
        };
        let (mut manifest, mut second) =
            (run("robert", "AAAAAAA", "CCCCCCC"), run("robert", "BBBBBBB", "DDDDDDD"));
        let live = run("al", "LLLLLLL", "MMMMMMM");
        drawn_in(&manifest, &second, &live).put_into(&mut manifest, &mut second);
        keep(&mut manifest, &second, &live);
        assert_eq!(manifest, run("robert", "LLLLLLL", "MMMMMMM"));
    }

    #[test]
    fn a_restart_changes_nothing_whatever_was_drawn() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in (4..=32).cycle().take(3000) {
            let [mut manifest, mut second, live] = [(); 3].map(|()| {
                let [one, other] = [(); 2].map(|()| String::from_iter((0..length).map(|_| random.alphanumeric())));
                json!({
                    "data": {"one": BASE64_STANDARD.encode(&one), "basic": BASE64_STANDARD.encode(format!("app:{one}"))},
                    "file": format!("url: db://app:{one}@host\ntoken: {other}\n"),
                    "args": ["--one", one, "--other", other],
                })
            });
            drawn_in(&manifest, &second, &live).put_into(&mut manifest, &mut second);
            keep(&mut manifest, &second, &live);
            assert_eq!(manifest, live);
        }
    }

    #[test]
    fn two_copies_of_which_one_was_edited_both_stay() {
        let run = |one, other| json!({"data": {"one": one, "other": other}});
        let (mut manifest, mut second) = (run("AAAAAAA", "AAAAAAA"), run("BBBBBBB", "BBBBBBB"));
        let live = run("LLLLLLL", "by hand");
        drawn_in(&manifest, &second, &live).put_into(&mut manifest, &mut second);
        keep(&mut manifest, &second, &live);
        assert_eq!(manifest, live);
    }

    #[test]
    fn a_new_certificate_does_not_fit_an_earlier_authority() {
        let pem = |body: &str| format!("{CERTIFICATE}\nMII{body}\n-----END CERTIFICATE-----\n");
        let server = |run: &str| json!({"ca": pem(run), "certificate": pem(&run.repeat(2))});
        let drawn = drawn_in(&server("A"), &server("B"), &server("L"));
        let mixes = |object: &dyn Fn(&str) -> Value| {
            drawn.mixes_certificates(&object("A"), &object("B"), &Value::Null)
        };
        assert!(mixes(&|run| json!({"ca": pem(run), "client": pem(&run.repeat(3))})));
        assert!(!mixes(&|run| json!({"unrelated": pem(&run.repeat(3))})));
        assert!(!mixes(&|run| json!({"chain": pem(&run.repeat(2)) + &pem(run)})));
    }
}
