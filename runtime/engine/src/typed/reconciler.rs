//! The trait that users implement.

use std::pin::Pin;
use std::task::Poll;

use serde::de::DeserializeOwned;

use super::context::Context;
use super::failure::Failure;
use super::outcome::Outcome;

/// Decides what should exist for one CR.
///
/// Its methods run on a thread of their own, so they may block. One that panics, or outlasts the
/// entry's `reconcile.timeout`, fails that CR's reconcile and no other. One CR never has two calls at once.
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

    /// Runs in each reconcile: when the CR, a child or something observed has changed, after a failure, and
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
    /// If this is implemented, each CR gets a finalizer before its first reconcile. Any failure is retried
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
    /// async fn cleanup(&self, cr: &Self::Resource, _: &Context) -> Result<(), Failure> {
    ///     let folder = format!("/srv/{}", cr.metadata.uid.as_ref().ok_or("the CR has no uid")?);
    ///     if std::fs::exists(&folder)? {
    ///         std::fs::remove_dir_all(&folder)?;
    ///     }
    ///     Ok(())
    /// }
    /// # }
    /// ```
    fn cleanup(
        &self,
        cr: &Self::Resource,
        context: &Context,
    ) -> impl Future<Output = Result<(), Failure>> + Send {
        let _ = (cr, context);
        NothingToCleanUp
    }

    /// Whether this CR gets the finalizer, under which [`Self::cleanup`] runs. By default, it does if
    /// `cleanup` is implemented. A reconciler that wraps another should ask that one.
    ///
    /// ```
    /// # use orkestra::{Context, Failure, Outcome, Reconciler};
    /// # struct Buckets;
    /// # impl Reconciler for Buckets {
    /// # type Resource = serde_json::Value;
    /// # async fn reconcile(&self, _: &Self::Resource, _: &Context) -> Result<Outcome, Failure> {
    /// #     Ok(Outcome::new())
    /// # }
    /// fn needs_cleanup(&self, cr: &Self::Resource) -> bool {
    ///     cr["spec"]["deletionPolicy"] == "Delete"
    /// }
    /// # }
    /// ```
    fn needs_cleanup(&self, cr: &Self::Resource) -> bool {
        let _ = cr;
        has_cleanup::<Self>()
    }
}

/// The future of the default [`Reconciler::cleanup`].
struct NothingToCleanUp;

impl Future for NothingToCleanUp {
    type Output = Result<(), Failure>;

    fn poll(self: Pin<&mut Self>, _: &mut std::task::Context<'_>) -> Poll<Self::Output> {
        Poll::Ready(Ok(()))
    }
}

/// Detects whether `cleanup` is implemented by the type of its future, without calling it. A separate flag
/// could be forgotten, and the clean-up would then silently never run.
fn has_cleanup<R: Reconciler + ?Sized>() -> bool {
    // A `TypeId` would need a future that borrows nothing.
    fn name_of_result<A, B, C, T>(_: impl FnOnce(A, B, C) -> T) -> &'static str {
        std::any::type_name::<T>()
    }
    name_of_result(R::cleanup) != std::any::type_name::<NothingToCleanUp>()
}

#[cfg(test)]
mod tests {
    use super::*;

    macro_rules! reconciler {
        ($name:ident { $($cleanup:tt)* }) => {
            struct $name;

            impl Reconciler for $name {
                type Resource = ();

                async fn reconcile(&self, (): &(), _: &Context) -> Result<Outcome, Failure> {
                    Ok(Outcome::new())
                }

                $($cleanup)*
            }
        };
    }

    reconciler!(Without {});
    reconciler!(Empty {
        async fn cleanup(&self, (): &(), _: &Context) -> Result<(), Failure> {
            Ok(())
        }
    });
    reconciler!(Immediate {
        fn cleanup(&self, (): &(), _: &Context) -> impl Future<Output = Result<(), Failure>> + Send {
            std::future::ready(Ok(()))
        }
    });

    reconciler!(Sizeless {
        fn cleanup(&self, (): &(), _: &Context) -> impl Future<Output = Result<(), Failure>> + Send {
            std::future::poll_fn(|_| Poll::Ready(Ok(())))
        }
    });

    #[test]
    fn any_implementation_of_cleanup_is_detected() {
        assert_eq!(
            [
                has_cleanup::<Without>(),
                has_cleanup::<Empty>(),
                has_cleanup::<Immediate>(),
                has_cleanup::<Sizeless>()
            ],
            [false, true, true, true]
        );
    }
}
