//! Finds the random parts of a text, and takes them from the live one.

use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

/// Whether no part of a text is the same in both runs, other than by chance.
pub(super) fn is_all_random(first: &str, second: &str) -> bool {
    !first.is_empty() && !second.is_empty() && matches!(parts(first, second)[..], ["", _, ""])
}

pub(super) fn is_pem_block(text: &str) -> bool {
    text.starts_with("-----BEGIN ") && lines(text).len() == 1
}

/// Whether a third run could have given `live`.
pub(super) fn is_alike(first: &str, second: &str, live: &str) -> bool {
    let is_word = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    fits(&parts(first, second), live)
        && (first.len() == live.len() || !is_all_random(first, second))
        && (is_word(live) || !is_word(first) || !is_word(second))
}

/// `first`, with what `live` has in place of the parts that differ from `second`.
pub(super) fn keep(first: &str, second: &str, live: &str) -> String {
    // If only the order of a list varies, its contents must still follow the values. Without a separator, this may
    // be two PINs that have the same digits by chance.
    let sorted = |text: &str| {
        let mut bytes = text.as_bytes().to_vec();
        bytes.sort_unstable();
        bytes
    };
    if first.contains([',', ' ', '\n']) && sorted(first) == sorted(second) {
        return if sorted(live) == sorted(first) { live } else { first }.to_owned();
    }
    let (mut ours, mut others, mut stored) = (lines(first), lines(second), lines(live));
    if ours.len() != others.len() || ours.len() == 1 {
        (ours, others, stored) = (vec![first], vec![second], vec![live]);
    }
    let pairs = || ours.iter().zip(&others);
    stored.retain(|line| !pairs().any(|(one, other)| one == other && one == line));
    pairs()
        .map(|(one, other)| if one == other { (*one).to_owned() } else { keep_line(one, other, &mut stored) })
        .collect()
}

/// The lines with their ends. A PEM block counts as one, because its lines are valid only together.
fn lines(text: &str) -> Vec<&str> {
    let (mut lines, mut start, mut end, mut is_in_block) = (Vec::new(), 0, 0, false);
    for line in text.split_inclusive('\n') {
        end += line.len();
        is_in_block = (is_in_block || line.contains("-----BEGIN ")) && !line.contains("-----END ");
        if !is_in_block || end == text.len() {
            lines.push(&text[start..end]);
            start = end;
        }
    }
    lines
}

/// `stored` has the live lines that have not been used yet.
fn keep_line(first: &str, second: &str, stored: &mut Vec<&str>) -> String {
    let parts = parts(first, second);
    // A key can be too short to count as a fixed part, and still tell the lines apart.
    let key = first.get(..2).filter(|key| second.starts_with(key)).unwrap_or_default();
    // A line that the values have removed may fit too, but rarely has the same length.
    let fitting = stored.iter().enumerate().filter(|(_, line)| fits(&parts, line));
    if let Some((at, _)) = fitting.min_by_key(|(_, line)| (!line.starts_with(key), line.len() != first.len()))
    {
        return stored.remove(at).to_owned();
    }
    // The fixed text has changed. A random part is still found by its length, beside a neighbour that has not.
    let kept = parts.iter().enumerate().map(|(at, part)| {
        let find = |line: &&str| {
            let (before, after) = (parts[at - 1], parts[at + 1]);
            let start = match (before, after) {
                ("", _) if stored.len() == 1 => 0,
                (_, "") if stored.len() == 1 => line.len().checked_sub(part.len())?,
                _ => {
                    let behind = line.find(before).filter(|_| !before.is_empty()).map(|at| at + before.len());
                    behind.or_else(|| {
                        line.rfind(after).filter(|_| !after.is_empty())?.checked_sub(part.len())
                    })?
                }
            };
            line.get(start..start + part.len()).map(str::to_owned)
        };
        let is_random = at % 2 == 1 && first.len() == second.len();
        is_random.then(|| stored.iter().find_map(find)).flatten().unwrap_or_else(|| (*part).to_owned())
    });
    kept.collect()
}

/// Whether a line has the fixed parts, in their order.
fn fits(parts: &[&str], line: &str) -> bool {
    let [start, middle @ .., end] = parts else { return false };
    let inside = line.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    let mut fixed = middle.iter().skip(1).step_by(2);
    inside.and_then(|inside| fixed.try_fold(inside, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

/// Splits `first` into fixed and random parts in turn. The first and the last are fixed, and may be empty.
fn parts<'a>(first: &'a str, second: &str) -> Vec<&'a str> {
    let (mut parts, mut fixed_from) = (Vec::new(), 0);
    for Range { start, end } in random_ranges(first, second) {
        let (start, end) = (first.floor_char_boundary(start).max(fixed_from), first.ceil_char_boundary(end));
        parts.extend([&first[fixed_from..start], &first[start..end]]);
        fixed_from = end;
    }
    parts.push(&first[fixed_from..]);
    parts
}

/// The stretches of `first` that may be random, in order. Two random texts can agree in places by chance, so each
/// reaches beyond what differs.
fn random_ranges(first: &str, second: &str) -> Vec<Range<usize>> {
    let (one, other) = (first.as_bytes(), second.as_bytes());
    let start = one.iter().zip(other).take_while(|(a, b)| a == b).count();
    let end = one[start..].iter().rev().zip(other[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    let differing: Vec<_> = match () {
        () if BASE64_STANDARD.decode(one.trim_ascii()).is_ok() => vec![(0, one.len())],
        // Between its ends, a text can be compared only with one of its length, and a key's encoding not at all.
        () if one.len() != other.len() || first.contains("-----BEGIN ") => vec![(start, one.len() - end)],
        () => (start..one.len() - end).filter(|at| one[*at] != other[*at]).map(|at| (at, at + 1)).collect(),
    };
    let is_letter = |byte: &&u8| byte.is_ascii_alphanumeric();
    let has_only_letters = |(from, to): &(usize, usize)| {
        one[*from..*to].iter().chain(other.get(*from..*to).unwrap_or_default()).all(|byte| is_letter(&byte))
    };
    let margin = if differing.iter().all(has_only_letters) { 1 } else { 3 };
    let mut ranges: Vec<Range<usize>> = Vec::new();
    let mut word_end = 0;
    for (from, to) in differing {
        if to <= word_end && !ranges.is_empty() {
            continue;
        }
        let word_start = from - one[..from].iter().rev().take_while(is_letter).count();
        word_end = to + one[to..].iter().take_while(is_letter).count();
        let range = word_start.saturating_sub(margin)..(word_end + margin).min(one.len());
        match ranges.last_mut() {
            Some(last) if range.start <= last.end + margin => last.end = range.end,
            _ => ranges.push(range),
        }
    }
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_random_parts_of_a_text_are_kept_and_the_rest_follows_the_values() {
        let pem = |body: &str| format!("-----BEGIN KEY-----\n{body}\n-----END KEY-----\n");
        for (first, second, live, expected) in [
            ("aB3dE", "aXy9E", "chosen by hand", "chosen by hand"),
            ("#a,b c", "#x y,c", "q!z", "q!z"),
            ("db://u:AAAA@new-host", "db://u:BBBB@new-host", "db://u:LLLL@old-host2", "db://u:LLLL@new-host"),
            ("db://bob:AAAA@host/", "db://bob:BBBB@host/", "db://al:LLLL@host/", "db://bob:LLLL@host/"),
            ("AAAA@new-host", "BBBB@new-host", "LLLL@old-host", "LLLL@new-host"),
            ("k=AA, n=2, s=AA", "k=BB, n=2, s=BB", "k=LL, n=1, s=MM", "k=LL, n=2, s=MM"),
            (
                "n: 2\nm: 3\ntoken: AA\n",
                "n: 2\nm: 3\ntoken: BB\n",
                "token: LL\nn: 1\n",
                "n: 2\nm: 3\ntoken: LL\n",
            ),
            ("n: 2\nk: AA\n", "n: 2\nk: BB\n", "n: 1\nk: LL\n", "n: 2\nk: LL\n"),
            ("a\nAAAA\n", "a\nBBBB\n", "a\ndebug: on\nLLLL\n", "a\nLLLL\n"),
            ("one,two,new", "two,new,one", "two,one", "one,two,new"),
            ("é=AAé", "é=BBè", "é=LLê", "é=LLê"),
            (&pem("MIIa\nsame\nb"), &pem("MIIc\nsame\nd"), &pem("MIIl\nm"), &pem("MIIl\nm")),
        ] {
            assert_eq!(keep(first, second, live), expected);
            assert_eq!(keep(second, first, expected), expected, "after a restart");
        }
    }

    #[test]
    fn any_random_text_survives_a_restart() {
        let mut random = fastrand::Rng::with_seed(1);
        for around in [("", ""), ("url: db://u:", "@host/db"), ("a: 1\nb: ", "\nc: 2\n")] {
            for _ in 0..2000 {
                let [first, second, live] = [(); 3].map(|()| {
                    let drawn: String = (0..12).map(|_| random.char(' '..='~')).collect();
                    format!("{}{drawn}{}", around.0, around.1)
                });
                assert_eq!(keep(&first, &second, &live), live, "{first:?} {second:?}");
            }
        }
    }
}
