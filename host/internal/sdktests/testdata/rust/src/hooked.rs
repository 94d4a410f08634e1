//! A webhook and a delivery.

use foundry::{Delivery, DeliveryPlan, Plugin, Webhook, WebhookRoute, json};

pub fn extend(plugin: Plugin) -> Plugin {
    let tickets = Webhook::new("tickets", "Routes tickets.", |_, request| {
        let Some(ticket) = request.headers.get("x-ticket") else { return Ok(WebhookRoute::ignore()) };
        let mut route = WebhookRoute::new(request.body);
        (route.thread, route.owner, route.data) = (ticket.clone(), format!("ticket:{ticket}"), Some(json!(request.id)));
        Ok(route)
    });
    plugin.with(tickets).with(Delivery::new("chat", "Posts answers.", |call, payload| {
        let body = json!([payload.kind, call.run().owner, call.run().context.get("webhook")]);
        Ok(DeliveryPlan::default().with_body(body).with_projection(json!(payload.kind)))
    }))
}
