//! The trait that users implement.

use std::pin::Pin;
use std::task::Poll;

use serde::de::DeserializeOwned;

use super::{Context, Failure, Outcome};

/// Decides what should exist for one CR.
///
/// Its methods run on a thread of their own, so they may block. One that panics, or outlasts the
/// entry's `reconcile.timeout`, fails that CR's pass and no other. One CR never has two calls at once.
///
/// ```
/// use orkestra::kube::api::DynamicObject;
/// use orkestra::{Context, Failure, Outcome, Reconciler};
/// use serde_json::json;
///
/// struct Banners;
///
/// impl Reconciler for Banners {
///     type Resource = DynamicObject;
///
///     async fn reconcile(&self, cr: &DynamicObject, _: &Context) -> Result<Outcome, Failure> {
///         Ok(Outcome::new().with_child(json!({
///             "apiVersion": "v1",
///             "kind": "ConfigMap",
///             "metadata": {"name": cr.metadata.name},
///             "data": {"text": cr.data["spec"]["text"]},
///         })))
///     }
/// }
/// ```
pub trait Reconciler: Send + Sync + 'static {
    /// The CR: a type that derives `kube::CustomResource`, a built-in type, a `DynamicObject`, or
    /// anything else that the object deserializes to. A CR that does not is a terminal failure.
    ///
    /// ```
    /// # use orkestra::{Context, Failure, Outcome, Reconciler};
    /// # struct Tenants;
    /// # impl Reconciler for Tenants {
    /// type Resource = orkestra::k8s_openapi::api::core::v1::Namespace;
    /// # async fn reconcile(&self, _: &Self::Resource, _: &Context) -> Result<Outcome, Failure> {
    /// #     Ok(Outcome::new())
    /// # }
    /// # }
    /// ```
    type Resource: DeserializeOwned + Send + Sync;

    /// Runs in each pass: when the CR, a child or something observed has changed, after a failure, and
    /// once after each start. It must be safe to repeat.
    ///
    /// ```
    /// # use orkestra::{Context, Failure, Outcome, Reconciler};
    /// # struct Ports;
    /// # impl Reconciler for Ports {
    /// # type Resource = serde_json::Value;
    /// async fn reconcile(&self, cr: &Self::Resource, _: &Context) -> Result<Outcome, Failure> {
    ///     let port: u16 = cr["spec"]["port"].to_string().parse().map_err(Failure::terminal)?;
    ///     Ok(Outcome::new().with_status(serde_json::json!({"port": port})))
    /// }
    /// # }
    /// ```
    fn reconcile(
        &self,
        cr: &Self::Resource,
        context: &Context,
    ) -> impl Future<Output = Result<Outcome, Failure>> + Send;

    /// Undoes what [`Self::reconcile`] did outside Kubernetes, when the CR is deleted. Children need no
    /// clean-up.
    ///
    /// If this is implemented, each CR gets a finalizer before its first reconcile. A failure is retried
    /// until the entry's `onDelete.timeout`. It must be safe to repeat, and to run for a CR whose
    /// reconcile never succeeded.
    ///
    /// ```
    /// # use orkestra::{Context, Failure, Outcome, Reconciler};
    /// # struct Folders;
    /// # impl Reconciler for Folders {
    /// # type Resource = orkestra::kube::api::DynamicObject;
    /// # async fn reconcile(&self, _: &Self::Resource, _: &Context) -> Result<Outcome, Failure> {
    /// #     Ok(Outcome::new())
    /// # }
    /// async fn clean_up(&self, cr: &Self::Resource, _: &Context) -> Result<(), Failure> {
    ///     let folder = format!("/srv/{}", cr.metadata.uid.as_ref().ok_or("the CR has no uid")?);
    ///     if std::fs::exists(&folder)? {
    ///         std::fs::remove_dir_all(&folder)?;
    ///     }
    ///     Ok(())
    /// }
    /// # }
    /// ```
    fn clean_up(
        &self,
        cr: &Self::Resource,
        context: &Context,
    ) -> impl Future<Output = Result<(), Failure>> + Send {
        let _ = (cr, context);
        NothingToCleanUp
    }
}

/// The future of the default [`Reconciler::clean_up`].
struct NothingToCleanUp;

impl Future for NothingToCleanUp {
    type Output = Result<(), Failure>;

    fn poll(self: Pin<&mut Self>, _: &mut std::task::Context<'_>) -> Poll<Self::Output> {
        Poll::Ready(Ok(()))
    }
}

/// Whether `clean_up` is implemented, told without calling it: the default's future has no size, while
/// that of any `async` code has a state. A flag beside the method could be forgotten, and the clean-up
/// would then silently never run.
pub(super) fn has_clean_up<R: Reconciler>() -> bool {
    fn size_of_result<A, B, C, T>(_: impl FnOnce(A, B, C) -> T) -> usize {
        size_of::<T>()
    }
    size_of_result(R::clean_up) > 0
}

#[cfg(test)]
mod tests {
    use super::*;

    macro_rules! reconciler {
        ($name:ident { $($clean_up:tt)* }) => {
            struct $name;

            impl Reconciler for $name {
                type Resource = ();

                async fn reconcile(&self, (): &(), _: &Context) -> Result<Outcome, Failure> {
                    Ok(Outcome::new())
                }

                $($clean_up)*
            }
        };
    }

    reconciler!(Without {});
    reconciler!(Empty {
        async fn clean_up(&self, (): &(), _: &Context) -> Result<(), Failure> {
            Ok(())
        }
    });
    reconciler!(Immediate {
        fn clean_up(&self, (): &(), _: &Context) -> impl Future<Output = Result<(), Failure>> + Send {
            std::future::ready(Ok(()))
        }
    });

    #[test]
    fn any_clean_up_is_told_from_none() {
        assert_eq!(
            [has_clean_up::<Without>(), has_clean_up::<Empty>(), has_clean_up::<Immediate>()],
            [false, true, true]
        );
    }
}
