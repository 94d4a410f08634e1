use foundry::{Delivery, DeliveryPlan, Plugin, Webhook, WebhookRoute, json, testing::Host};

#[test]
fn a_webhook_routes_or_ignores() {
    let plugin = Plugin::new("test").with(Webhook::new("tickets", "Routes tickets.", |_, request| {
        let Some(ticket) = request.headers.get("x-ticket") else { return Ok(WebhookRoute::ignore()) };
        let mut route = WebhookRoute::new(request.body);
        route.thread = ticket.clone();
        Ok(route)
    }));
    assert_eq!(plugin.manifest()["webhooks"], json!([{"name": "tickets", "description": "Routes tickets."}]));
    let host = Host::new(plugin);
    let route = host.webhook("tickets", &[("X-Ticket", "7")], "It broke.").unwrap();
    assert_eq!((route.message.as_str(), route.thread.as_str()), ("It broke.", "7"));
    assert_eq!(host.webhook("tickets", &[], "It broke.").unwrap(), WebhookRoute::ignore());
}

#[test]
fn a_delivery_shapes_or_skips() {
    let plugin = Plugin::new("test").with(Delivery::new("chat", "Posts answers.", |_, payload| {
        Ok(match payload.data["output"].as_str() {
            Some(text) => DeliveryPlan::default().with_body(json!({"text": text})).with_projection(json!(text.len())),
            None => DeliveryPlan::skipped(),
        })
    }));
    assert_eq!(plugin.manifest()["deliveries"][0]["name"], "chat");
    let host = Host::new(plugin);
    let plan = host.delivery("chat", &host.event("run.completed", json!({"output": "Done."}))).unwrap();
    assert_eq!((plan.body, plan.projection), (Some(json!({"text": "Done."})), Some(json!(5))));
    assert!(host.delivery("chat", &host.event("run.failed", json!({}))).unwrap().skip);
}
