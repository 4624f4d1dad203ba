//! Statements and rows that are the same for every engine.

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::{Decode, MySql, Postgres, Row as _, Sqlite};

use super::error::{Result, StoreError};
use crate::model::Ref;

/// A statement or a fragment, with a value for each `?` in it. Only static text becomes SQL, which rules out injection.
pub struct Sql {
    pub text: String,
    pub values: Vec<Value>,
}

macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => {
        $crate::store::sql::Sql::new($text, vec![$($value.into()),*])
    };
}
pub(super) use sql;

impl Sql {
    pub fn new(text: &'static str, values: Vec<Value>) -> Self {
        Self { text: text.into(), values }
    }

    pub fn then(mut self, next: Self) -> Self {
        self.text.push(' ');
        self.text.push_str(&next.text);
        self.values.extend(next.values);
        self
    }

    pub fn and(self, condition: Option<Self>) -> Self {
        match condition {
            Some(condition) => self.then(sql!("AND")).then(condition),
            None => self,
        }
    }

    /// The condition for the rows of one CronJob.
    pub fn about(cronjob: &Ref) -> Self {
        sql!("(namespace = ? AND name = ?)", &cronjob.namespace, &cronjob.name)
    }

    /// The condition for the rows of these namespaces. The list is padded as in [`Self::any`].
    pub fn in_namespaces(namespaces: &[String]) -> Self {
        let padded = namespaces.iter().map(String::as_str).chain(std::iter::repeat(""));
        let more = padded.take(namespaces.len().next_power_of_two());
        more.fold(sql!("namespace IN (''"), |all, next| all.then(sql!(", ?", next))).then(sql!(")"))
    }

    /// Joins one condition per item with OR. The last is repeated up to a power of two, so that there are few
    /// distinct statements to prepare.
    pub fn any<T>(items: &[T], condition: impl Fn(&T) -> Self) -> Self {
        let mut padded = items.iter().chain(items.last().into_iter().cycle()).map(condition);
        let first = padded.next().unwrap_or_else(|| sql!("1 = 0"));
        let rest = padded.take(items.len().next_power_of_two() - 1);
        rest.fold(sql!("(").then(first), |all, next| all.then(sql!("OR")).then(next)).then(sql!(")"))
    }

    /// Replaces each `?` with `$1`, `$2` and so on, for PostgreSQL.
    pub fn numbered(self) -> Self {
        let mut parts = self.text.split('?');
        let first = parts.next().unwrap_or_default().to_owned();
        let text = parts.zip(1..).fold(first, |text, (part, number)| text + &format!("${number}") + part);
        Self { text, ..self }
    }
}

/// The maximum number of items in one `Sql::any`.
pub const AT_ONCE: usize = 64;

/// Even a NULL has a type, because PostgreSQL requires one.
pub enum Value {
    Number(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
}

macro_rules! values {
    ($($type:ty => $kind:ident($convert:expr),)*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Some(value).into()
            }
        }

        impl From<Option<$type>> for Value {
            fn from(value: Option<$type>) -> Self {
                Self::$kind(value.map($convert))
            }
        }
    )*};
}

values! {
    i64 => Number(i64::from),
    i32 => Number(i64::from),
    u32 => Number(i64::from),
    bool => Number(i64::from),
    Timestamp => Number(Timestamp::as_microsecond),
    &str => Text(without_nul),
    &String => Text(|text| without_nul(text)),
    &[u8] => Bytes(<[u8]>::to_vec),
}

/// PostgreSQL rejects a NUL in text. Logs are stored as bytes and JSON escapes it, so neither is affected.
fn without_nul(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

pub fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| StoreError::new(format!("cannot write JSON: {error}")))
}

pub enum Row {
    Sqlite(sqlx::sqlite::SqliteRow),
    Postgres(sqlx::postgres::PgRow),
    Mysql(sqlx::mysql::MySqlRow),
}

impl Row {
    /// The column's type goes unchecked, since the engines name the same thing differently.
    pub fn get<'a, T>(&'a self, column: usize) -> Result<T>
    where
        T: Decode<'a, Sqlite> + Decode<'a, Postgres> + Decode<'a, MySql>,
    {
        let value = match self {
            Self::Sqlite(row) => row.try_get_unchecked(column),
            Self::Postgres(row) => row.try_get_unchecked(column),
            Self::Mysql(row) => row.try_get_unchecked(column),
        };
        value.map_err(|error| StoreError::new(format!("the database holds an unreadable row: {error}")))
    }

    pub fn count(&self, column: usize) -> Result<u64> {
        Ok(self.get::<i64>(column)?.unsigned_abs())
    }

    pub fn boolean(&self, column: usize) -> Result<bool> {
        Ok(self.get::<i64>(column)? != 0)
    }

    pub fn time(&self, column: usize) -> Result<Timestamp> {
        self.get(column).map(time)
    }

    pub fn optional_time(&self, column: usize) -> Result<Option<Timestamp>> {
        Ok(self.get::<Option<i64>>(column)?.map(time))
    }

    /// Reads the namespace from this column and the name from the next.
    pub fn cronjob(&self, column: usize) -> Result<Ref> {
        Ok(Ref { namespace: self.get(column)?, name: self.get(column + 1)? })
    }

    /// A NULL is read as JSON's `null`.
    pub fn json<T: DeserializeOwned>(&self, column: usize, what: std::fmt::Arguments<'_>) -> Result<T> {
        serde_json::from_str(self.get::<Option<&str>>(column)?.unwrap_or("null"))
            .map_err(|error| StoreError::new(format!("the database holds an unreadable {what}: {error}")))
    }
}

pub fn time(microseconds: i64) -> Timestamp {
    let limit = if microseconds < 0 { Timestamp::MIN } else { Timestamp::MAX };
    Timestamp::from_microsecond(microseconds).unwrap_or(limit)
}
