package config

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"foundry/host/internal/event"
	"foundry/host/internal/suggest"
	"foundry/host/internal/webhook"
)

// Handler names the part of a plugin that answers for a webhook or a delivery.
type Handler struct {
	// Plugin is a key under [plugins].
	Plugin string `toml:"plugin"`
	// Part is the name in its manifest. The default is the table's own key.
	Part string `toml:"handler"`
}

// Webhook is a table under [webhooks].
type Webhook struct {
	// Scheme is standard, github, hmac or token.
	Scheme string `toml:"scheme"`
	// Secret is the name of the secret that the sender shares.
	Secret string `toml:"secret"`
	// Header holds the signature of the scheme hmac, or the token.
	Header string `toml:"header"`
	// IDHeader holds the event's id, under the schemes hmac and token.
	IDHeader string `toml:"id_header"`
	Destination
	Handler
	// Message goes before the body, when no plugin maps it.
	Message string `toml:"message"`
	// Instances are the ids of the agent's instances that the plugin may choose. A final * matches any rest.
	Instances []string `toml:"instances"`
	// Owners are the end users that the plugin may choose, in the same form.
	Owners []string `toml:"owners"`
	// Conversations are the existing ones that the plugin may speak in, in the same form.
	Conversations []string `toml:"conversations"`
}

// Delivery is a table under [deliveries].
type Delivery struct {
	// URL is where events are posted. It may hold ${SECRET}, or be one.
	URL string `toml:"url"`
	// Secret is the name of the secret that signs them.
	Secret string `toml:"secret"`
	// Events are some of run.completed, run.failed, run.cancelled and approval.requested. The default is all.
	Events []string `toml:"events"`
	// Agents, unless empty, are the only ones whose runs are told of.
	Agents []string `toml:"agents"`
	// Schedules and Webhooks, unless both are empty, are the only ones whose runs are told of.
	Schedules []string `toml:"schedules"`
	Webhooks  []string `toml:"webhooks"`
	// Retry lists the waits between attempts.
	Retry []string `toml:"retry"`
	Handler
}

// Pauses returns the waits between attempts.
func (d Delivery) Pauses() (pauses []time.Duration, err error) {
	if d.Retry == nil {
		return webhook.DefaultPauses, nil
	}
	for _, text := range d.Retry {
		pause, wrong := ParseDuration(text)
		pauses, err = append(pauses, min(pause, maxPause)), cmp.Or(err, wrong)
	}
	return pauses, err
}

const maxPause = 30 * 24 * time.Hour

// DeliveryURL returns the address of a delivery, with its secrets put in.
func (f *File) DeliveryURL(key string, getenv func(string) string) (*url.URL, error) {
	text := f.Deliveries[key].URL
	filled, err := f.WithSecrets(text, getenv)
	if match := secretReference.FindStringSubmatch(text); match != nil && match[0] == text {
		filled, err = f.SecretValue(match[1], getenv)
	}
	at := []string{"deliveries", key, "url"}
	if err != nil {
		return nil, f.Errorf(at, "%w", err)
	}
	u, err := url.Parse(filled)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, f.Errorf(at, `delivery %q needs a url that starts with https:// or http://`, key)
	}
	return u, nil
}

// WebhookSecrets lists the secrets that webhooks and deliveries name.
func (f *File) WebhookSecrets() (names []string) {
	for _, w := range f.Webhooks {
		names = append(names, w.Secret)
	}
	for _, d := range f.Deliveries {
		names = append(names, d.Secrets()...)
	}
	return names
}

// Secrets lists the secrets that a delivery names.
func (d Delivery) Secrets() []string {
	names := []string{d.Secret}
	for _, match := range secretReference.FindAllStringSubmatch(d.URL, -1) {
		names = append(names, match[1])
	}
	return names
}

func (f *File) checkWebhooks() error {
	for key, w := range Sorted(f.Webhooks) {
		if err := cmp.Or(f.checkEndpoint("webhooks", key, w.Secret, w.Handler), f.checkWebhook(key, w)); err != nil {
			return err
		}
	}
	for key, d := range Sorted(f.Deliveries) {
		if err := cmp.Or(f.checkEndpoint("deliveries", key, d.Secret, d.Handler), f.checkDelivery(key, d)); err != nil {
			return err
		}
	}
	return nil
}

// checkEndpoint checks what webhooks and deliveries have in common.
func (f *File) checkEndpoint(table, key, secret string, h Handler) error {
	switch _, listed := f.Plugins[h.Plugin]; {
	case !ValidSecretName(secret) || strings.HasPrefix(secret, "whsec_"):
		return f.Errorf([]string{table, key, "secret"}, `[%s.%s] needs the name of a secret, such as secret = "HOOK_SECRET", whose value goes in .env`, table, key)
	case h.Plugin != "" && !listed:
		return f.Errorf([]string{table, key, "plugin"}, "plugin %.80q is not under [plugins]; %s", h.Plugin, suggest.Hint(h.Plugin, slices.Collect(maps.Keys(f.Plugins))))
	case h.Plugin == "" && h.Part != "":
		return f.Errorf([]string{table, key, "handler"}, "handler names a part of a plugin; add plugin")
	}
	return f.checkKey([]string{table, key})
}

func (f *File) checkWebhook(key string, w Webhook) error {
	at := func(name string) []string { return []string{"webhooks", key, name} }
	_, contextErr := Object(w.Context)
	switch {
	case !slices.Contains(webhook.Schemes, w.Scheme):
		return f.Errorf(at("scheme"), "webhook %q needs a scheme by which its sender is checked: one of %s", key, strings.Join(webhook.Schemes, ", "))
	case w.Scheme == webhook.HMAC && w.Header == "":
		return f.Errorf(at("scheme"), `the scheme hmac needs the header that holds the signature, such as header = "X-Signature"`)
	case (w.Scheme == webhook.Standard || w.Scheme == webhook.GitHub) && w.Header+w.IDHeader != "":
		return f.Errorf(at("scheme"), "the scheme %s has its own headers; remove header and id_header", w.Scheme)
	case w.Plugin != "" && w.Message != "":
		return f.Errorf(at("message"), "the plugin writes the message; keep plugin or message")
	case w.Plugin == "" && len(w.Instances)+len(w.Owners)+len(w.Conversations) > 0:
		return f.Errorf(at("plugin"), "instances, owners and conversations are what a plugin may choose from; add plugin, or remove them")
	case contextErr != nil:
		return f.Errorf(at("context"), "context cannot be given to a plugin: %w", contextErr)
	}
	return nil
}

func (f *File) checkDelivery(key string, d Delivery) error {
	// An empty list is decoded as an absent one, which means the opposite.
	written, _ := toml.Decode(f.text, new(map[string]any))
	if d.Retry == nil && written.IsDefined("deliveries", key, "retry") {
		d.Retry = []string{}
		f.Deliveries[key] = d
	}
	for name, list := range Sorted(map[string][]string{"events": d.Events, "agents": d.Agents}) {
		if len(list) == 0 && written.IsDefined("deliveries", key, name) {
			return f.Errorf([]string{"deliveries", key, name}, "with no %s nothing would be sent; list some, or remove the key to have all", name)
		}
	}
	for _, name := range []string{"schedules", "webhooks"} {
		if len(d.Schedules)+len(d.Webhooks) == 0 && written.IsDefined("deliveries", key, name) {
			return f.Errorf([]string{"deliveries", key, name}, "with no %s nothing would be sent; list some, or remove the key to have every run", name)
		}
	}
	if _, err := d.Pauses(); err != nil {
		return f.Errorf([]string{"deliveries", key, "retry"}, "retry lists the waits between attempts; %w", err)
	}
	among := func(name string, given, known []string) error {
		for _, item := range given {
			if !slices.Contains(known, item) {
				return f.Errorf([]string{"deliveries", key, name}, "%s cannot list %.80q; %s", name, item, suggest.Hint(item, known))
			}
		}
		return nil
	}
	return cmp.Or(among("events", d.Events, event.Deliverable),
		among("schedules", d.Schedules, slices.Collect(maps.Keys(f.Schedules))), among("webhooks", d.Webhooks, slices.Collect(maps.Keys(f.Webhooks))))
}
