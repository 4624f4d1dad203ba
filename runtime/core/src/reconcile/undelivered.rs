//! Says which Events were set aside or may have been missed, for the condition and the Warning.

use super::conditions::MESSAGE_LIMIT;
use super::deliveries::Deliveries;
use crate::well_known;

/// What leaves room in a message for its beginning and its end.
const NAMES_LIMIT: usize = MESSAGE_LIMIT - 160;

/// The reason and the message of the condition, if there is anything to report.
pub(crate) fn condition(deliveries: &Deliveries<'_>) -> Option<(&'static str, String)> {
    describe(deliveries, true)
}

/// The message of the Warning. It leaves out such Warnings, or a webhook that refuses them would never see the last.
pub(crate) fn warning(deliveries: &Deliveries<'_>) -> Option<String> {
    describe(deliveries, false).map(|(_, message)| message)
}

fn describe(deliveries: &Deliveries<'_>, includes_warnings: bool) -> Option<(&'static str, String)> {
    let (mut parts, mut room, mut count) = (Vec::new(), NAMES_LIMIT, 0);
    let positions =
        deliveries.all.iter().filter_map(|delivery| Some((delivery, delivery.position.as_ref()?)));
    for (delivery, gap) in positions.filter_map(|(delivery, it)| Some((delivery, it.gap.as_ref()?))) {
        let (name, noticed, cause) = (&delivery.subscription.name, gap.noticed, &gap.cause);
        let text = format!("Events of {name} may have been missed before {noticed:.0}: {cause}");
        room = room.saturating_sub(text.len() + 2);
        parts.push(text);
    }
    let mut names = Vec::new();
    for (one, occurrence) in deliveries.all.iter().flat_map(|delivery| delivery.set_aside().into_iter().rev())
    {
        if occurrence.reports_undelivered && !includes_warnings {
            continue;
        }
        count += 1;
        if room > 0 {
            let text = [occurrence.name(), one.error.clone()].join(": ");
            room = room.saturating_sub(text.len() + 2);
            names.extend((room > 0).then(|| text.trim_end_matches([':', ' ']).to_owned()));
        }
    }
    if count > 0 {
        let named = names.len();
        names.extend((count > named).then(|| format!("and {} more", count - named)));
        let subject = if count == 1 { "1 Event is".to_owned() } else { format!("{count} Events are") };
        let hint = format!("to deliver again, annotate the CR with {}=all", well_known::REPLAY);
        parts.insert(0, format!("{subject} set aside: {}; {hint}", names.join("; ")));
    }
    (!parts.is_empty()).then(|| (if count > 0 { "SetAside" } else { "Gap" }, parts.join("; ")))
}
