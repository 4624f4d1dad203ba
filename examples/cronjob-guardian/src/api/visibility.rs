//! The namespaces of which a caller is shown something in a list: those in which Kubernetes lets them list it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use orkestra::Caller;
use parking_lot::Mutex;

use super::permissions::Permission;
use super::problem::Result;

/// Each namespace costs a review, and a page asks every few seconds. A change of RBAC takes this long to show.
const REUSE: Duration = Duration::from_secs(30);
const REVIEWS_AT_ONCE: usize = 8;
/// In place of a namespace, it stands for the whole cluster.
const ALL: &str = "";

#[derive(Default)]
pub struct Reviews(Mutex<Vec<Arc<Reviewed>>>);

struct Reviewed {
    caller: Caller,
    permission: Permission,
    since: Instant,
    answers: Mutex<HashMap<String, bool>>,
}

/// What one caller may list.
pub struct Visibility(Arc<Reviewed>);

/// The namespaces that are shown, in order. `None` stands for all.
pub struct Visible(pub Option<Vec<String>>);

impl Reviews {
    pub fn of(&self, caller: &Caller, permission: Permission) -> Visibility {
        let mut all = self.0.lock();
        all.retain(|one| one.since.elapsed() < REUSE);
        let known = all.iter().find(|one| one.caller == *caller && one.permission == permission).cloned();
        Visibility(known.unwrap_or_else(|| {
            let (caller, since, answers) = (caller.clone(), Instant::now(), Mutex::default());
            all.push_mut(Arc::new(Reviewed { caller, permission, since, answers })).clone()
        }))
    }
}

impl Visibility {
    pub async fn is_whole(&self) -> Result<bool> {
        self.has(ALL).await
    }

    pub async fn among(&self, namespaces: BTreeSet<&str>) -> Result<Visible> {
        if self.is_whole().await? {
            return Ok(Visible(None));
        }
        let review =
            async |namespace: &str| Result::Ok(self.has(namespace).await?.then(|| namespace.to_owned()));
        let reviews =
            stream::iter(namespaces.into_iter().map(review).collect::<Vec<_>>()).buffered(REVIEWS_AT_ONCE);
        Ok(Visible(Some(reviews.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())))
    }

    async fn has(&self, namespace: &str) -> Result<bool> {
        let Reviewed { caller, permission, answers, .. } = &*self.0;
        if let Some(known) = answers.lock().get(namespace) {
            return Ok(*known);
        }
        let answer = permission.is_granted_in(caller, namespace).await?;
        answers.lock().insert(namespace.to_owned(), answer);
        Ok(answer)
    }
}

impl Visible {
    pub fn has(&self, namespace: &str) -> bool {
        self.0.as_ref().is_none_or(|shown| shown.binary_search_by(|one| one.as_str().cmp(namespace)).is_ok())
    }
}
