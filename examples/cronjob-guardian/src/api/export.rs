//! Streams a whole history as a file, with only one page in memory at a time.

use std::borrow::Cow;
use std::error::Error;
use std::marker::PhantomData;

use axum::BoxError;
use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use csv::{QuoteStyle, Terminator, WriterBuilder};
use futures::{StreamExt, stream};
use schemars::{JsonSchema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::endpoint::Reply;
use crate::store::Page;

pub const PAGE: Page = Page { limit: 500, offset: 0 };

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Csv,
    Json,
}

pub trait Row: Serialize + JsonSchema {
    /// The columns of the CSV file. A nested field is written as a dotted path.
    const COLUMNS: &[&str];
}

pub struct Export<R>(Response, PhantomData<fn() -> R>);

impl<R: Row> Export<R> {
    /// `next_page` returns the [`PAGE`] that follows an item. An error on the first page becomes the reply. A
    /// later error closes the connection, so that the client cannot mistake a partial file for a complete one.
    pub async fn start<T, E, F>(
        file: &str,
        format: Format,
        next_page: impl Fn(Option<&T>) -> F + Send + 'static,
    ) -> Result<Self, E>
    where
        T: Into<R> + Send + 'static,
        E: Error + Send + Sync + 'static,
        F: Future<Output = Result<Vec<T>, E>> + Send + 'static,
    {
        let (ending, media_type, head, tail) = match format {
            Format::Csv => ("csv", "text/csv; charset=utf-8", R::COLUMNS.join(",") + "\r\n", ""),
            Format::Json => ("json", "application/json", "[".into(), "\n]\n"),
        };
        let first = next_page(None);
        let start = (first.await?, next_page, true);
        let pages = stream::try_unfold(start, move |(page, next_page, is_first)| async move {
            let Some(next) = page.last().map(|last| next_page(Some(last))) else { return Ok(None) };
            let rows = page.into_iter().map(|item| json!(Into::<R>::into(item)));
            let bytes = match format {
                Format::Csv => csv_lines(rows, R::COLUMNS)?,
                Format::Json => json_lines(rows, is_first),
            };
            Ok::<_, BoxError>(Some((bytes, (next.await?, next_page, false))))
        });
        let whole = stream::iter([Ok(head.into_bytes())]).chain(pages).chain(stream::iter([Ok(tail.into())]));
        let headers = [
            (CONTENT_TYPE, media_type.to_owned()),
            (CONTENT_DISPOSITION, format!("attachment; filename=\"{file}.{ending}\"")),
        ];
        Ok(Self((headers, Body::from_stream(whole)).into_response(), PhantomData))
    }
}

impl<R> IntoResponse for Export<R> {
    fn into_response(self) -> Response {
        self.0
    }
}

impl<R: Row> Reply for Export<R> {
    fn content(generator: &mut SchemaGenerator) -> Value {
        let columns = format!("The columns are {}.", R::COLUMNS.join(", "));
        json!({
            "application/json": {"schema": generator.subschema_for::<Vec<R>>()},
            "text/csv": {"schema": {"type": "string", "description": columns}},
        })
    }
}

fn json_lines(rows: impl Iterator<Item = Value>, is_first: bool) -> Vec<u8> {
    let lines: Vec<_> = rows.map(|row| row.to_string()).collect();
    format!("{}\n{}", if is_first { "" } else { "," }, lines.join(",\n")).into_bytes()
}

fn csv_lines(rows: impl Iterator<Item = Value>, columns: &[&str]) -> Result<Vec<u8>, BoxError> {
    let mut writer = WriterBuilder::new()
        .quote_style(QuoteStyle::NonNumeric)
        .terminator(Terminator::CRLF)
        .from_writer(Vec::new());
    for row in rows {
        let field = |column: &&str| column.split('.').fold(&row, |value, key| &value[key]);
        writer.write_record(columns.iter().map(field).map(|value| cell(value).into_owned()))?;
    }
    Ok(writer.into_inner()?)
}

fn cell(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) if could_be_formula(text) => format!("'{text}").into(),
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(" ").into(),
        other => other.to_string().into(),
    }
}

/// Spreadsheets skip whitespace before a formula's sign, and some accept its full-width form too.
fn could_be_formula(text: &str) -> bool {
    let visible = text.trim_start_matches(|c: char| c.is_whitespace() || c.is_control());
    text.starts_with(['\t', '\r', '\n']) || visible.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Serialize, JsonSchema)]
    struct Line {
        number: u32,
    }

    impl Row for Line {
        const COLUMNS: &[&str] = &["number"];
    }

    #[tokio::test]
    async fn a_failure_after_the_first_page_breaks_the_body_off() {
        let next_page = |last: Option<&Line>| {
            std::future::ready(if last.is_none() {
                Ok(vec![Line { number: 1 }])
            } else {
                Err(std::fmt::Error)
            })
        };
        let export = Export::<Line>::start("lines", Format::Csv, next_page).await.unwrap();
        assert!(axum::body::to_bytes(export.into_response().into_body(), usize::MAX).await.is_err());
    }

    #[test]
    fn text_never_becomes_a_formula_and_a_number_stays_one() {
        for text in ["=1+1", "+1", "-1", "@SUM(A1)", "\tx", "\r=1", "  =1", "\0=1", "＝1"] {
            assert_eq!(cell(&json!(text)), format!("'{text}"));
        }
        let row = json!({"code": -1, "of": {"name": "a \"b\",\n=c"}, "list": ["=x", "y"], "none": null});
        let line = csv_lines([row].into_iter(), &["code", "of.name", "list", "none"]).unwrap();
        assert_eq!(String::from_utf8(line).unwrap(), "-1,\"a \"\"b\"\",\n=c\",\"'=x y\",\"\"\r\n");
    }
}
