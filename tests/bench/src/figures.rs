//! Named numbers, and their medians over several runs.

use std::ops::Index;

use crate::quantile;

/// What one run of a scenario has measured. Each name ends with its unit.
#[derive(Debug, Default)]
pub struct Figures(Vec<(String, f64)>);

impl Figures {
    pub(crate) fn add(&mut self, name: impl Into<String>, value: f64) {
        self.0.push((name.into(), value));
    }

    /// Adds those of a part of the scenario, with its title before their names.
    pub(crate) fn add_all(&mut self, title: &str, part: Self) {
        part.0.into_iter().for_each(|(name, value)| self.add(format!("{title}: {name}"), value));
    }

    /// The median and the range of each figure, in Markdown.
    pub fn table(runs: &[Self]) -> String {
        let names = runs.first().into_iter().flat_map(|run| &run.0).map(|(name, _)| name);
        let row = |name: &String| {
            let [median, least, most] =
                [0.5, 0.0, 1.0].map(|at| quantile(runs.iter().map(|run| run[name]), at));
            format!("\n| {name} | {median:.2} | {least:.2} | {most:.2} |")
        };
        "| Measure | Median | Least | Most |\n|---|--:|--:|--:|".to_owned()
            + &String::from_iter(names.map(row))
    }
}

impl<const N: usize> From<[(&str, f64); N]> for Figures {
    fn from(figures: [(&str, f64); N]) -> Self {
        Self(figures.map(|(name, value)| (name.to_owned(), value)).into())
    }
}

impl<S: AsRef<str>> Index<S> for Figures {
    type Output = f64;

    fn index(&self, name: S) -> &f64 {
        let name = name.as_ref();
        let found = self.0.iter().find(|(own, _)| own == name);
        &found.unwrap_or_else(|| panic!("there is no figure {name:?} in {self:?}")).1
    }
}
