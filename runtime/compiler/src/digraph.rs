//! Cycles and dependency order in a directed graph, given as the successors of each numbered vertex.

/// Finds cycles that share no vertex, and at least one if there is any. It takes linear time and does not
/// recurse.
pub(crate) fn cycles(successors: &[Vec<usize>]) -> Vec<Vec<usize>> {
    #[derive(Clone, Copy)]
    enum Visit {
        New,
        OnPath(usize),
        Done,
    }
    let mut visits = vec![Visit::New; successors.len()];
    let mut found = Vec::new();
    for start in 0..successors.len() {
        if !matches!(visits[start], Visit::New) {
            continue;
        }
        visits[start] = Visit::OnPath(0);
        let mut path = vec![(start, successors[start].iter())];
        // No vertex of the path from this depth on is in a cycle that was found.
        let mut unspent = 0;
        while let Some((vertex, rest)) = path.last_mut() {
            match rest.next().map(|&next| (next, visits[next])) {
                Some((next, Visit::New)) => {
                    visits[next] = Visit::OnPath(path.len());
                    path.push((next, successors[next].iter()));
                }
                Some((_, Visit::OnPath(depth))) if depth >= unspent => {
                    found.push(path[depth..].iter().map(|(vertex, _)| *vertex).collect());
                    unspent = path.len();
                }
                Some(_) => {}
                None => {
                    visits[*vertex] = Visit::Done;
                    path.pop();
                    unspent = unspent.min(path.len());
                }
            }
        }
    }
    found
}

/// Formats a cycle as `a -> b -> a`. A long one is shortened.
pub(crate) fn format_cycle(steps: &[impl AsRef<str>]) -> String {
    const MAX_SHOWN: usize = 12;
    let more = steps.len().checked_sub(MAX_SHOWN).filter(|more| *more > 0).map(|more| format!("{more} more"));
    let shown = steps.iter().take(MAX_SHOWN).map(AsRef::as_ref).chain(more.as_deref());
    shown.chain(steps.first().map(AsRef::as_ref)).collect::<Vec<_>>().join(" -> ")
}

/// Sorts the nodes so that each comes after those that it depends on, and otherwise keeps their order. The
/// error is a node that is on a cycle.
pub(crate) fn dependency_order(dependencies: &[Vec<usize>]) -> Result<Vec<usize>, usize> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        New,
        Open,
        Done,
    }
    let mut visits = vec![Visit::New; dependencies.len()];
    let mut order = Vec::new();
    let mut stack: Vec<_> = (0..dependencies.len()).rev().map(|node| (node, false)).collect();
    while let Some((node, returning)) = stack.pop() {
        match (visits[node], returning) {
            (_, true) => {
                visits[node] = Visit::Done;
                order.push(node);
            }
            (Visit::Done, _) => {}
            (Visit::Open, _) => return Err(node),
            (Visit::New, _) => {
                visits[node] = Visit::Open;
                stack.push((node, true));
                stack.extend(dependencies[node].iter().rev().map(|dependency| (*dependency, false)));
            }
        }
    }
    Ok(order)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_separate_cycle_is_found_once() {
        for (successors, expected) in [
            (vec![vec![1, 2], vec![2], vec![]], vec![]),
            (vec![vec![0]], vec![vec![0]]),
            (vec![vec![1], vec![2], vec![1, 0]], vec![vec![1, 2]]),
            (vec![vec![1], vec![0, 2], vec![3], vec![2]], vec![vec![0, 1], vec![2, 3]]),
        ] {
            assert_eq!(cycles(&successors), expected, "{successors:?}");
        }
    }

    #[test]
    fn a_long_cycle_is_found_and_shown_in_part() {
        let ring: Vec<_> = (1..=100_000).map(|next| vec![next % 100_000]).collect();
        let names: Vec<_> = cycles(&ring)[0].iter().map(usize::to_string).collect();
        assert!(format_cycle(&names).ends_with("-> 11 -> 99988 more -> 0"));
    }
}
