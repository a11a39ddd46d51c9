package ibmcloud

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
)

const (
	pageSize int64 = 100
	// maxPages ends a listing whose tokens never repeat and never run out.
	maxPages = 1000
)

// withID is a reference to a resource.
type withID struct {
	ID string `json:"id"`
}

func (w withID) identity() string { return w.ID }

// withName is something that goes by its name, such as a zone or a tag.
type withName struct {
	Name string `json:"name"`
}

func (w withName) identity() string { return w.Name }

func names(all []withName) []string { return convert(all, withName.identity) }

// convert maps a slice, and returns nil for an empty one.
func convert[From, To any](from []From, f func(From) To) []To {
	if len(from) == 0 {
		return nil
	}
	to := make([]To, len(from))
	for i := range from {
		to[i] = f(from[i])
	}
	return to
}

// model is the part of a resource that the provider reads. A field that is
// absent or unknown, or an unknown value of an enum, does not upset one.
type model interface {
	// identity is empty in a reply that is not such a resource.
	identity() string
}

var errNoIdentity = errors.New("a resource in the reply has no id")

// fetch makes a call whose reply is one resource.
func fetch[T model](ctx context.Context, c *Client, call call) (T, error) {
	var item T
	call.read = func(body []byte) error {
		if err := json.Unmarshal(body, &item); err != nil {
			return err
		}
		if item.identity() == "" {
			return errNoIdentity
		}
		return nil
	}
	err := c.do(ctx, call)
	return item, err
}

// pager requests the page that starts at a token, or the first for nil.
type pager func(ctx context.Context, start *string) error

// list returns all of the collection under a key, or an error.
func list[T model](ctx context.Context, c *Client, call call, key string, page pager) (items []T, pages int, err error) {
	var start *string
	tokens, seen := map[string]bool{}, map[string]bool{}

	call.send = func(ctx context.Context) error { return page(ctx, start) }
	call.read = func(body []byte) error {
		next, err := readPage(body, key, func(item T) {
			// A collection that changes between pages can repeat an item.
			if !seen[item.identity()] {
				seen[item.identity()] = true
				items = append(items, item)
			}
		})
		switch {
		case err != nil:
			return err
		case next == "":
			start = nil
		case tokens[next]:
			return errors.New("a page token came twice")
		case pages >= maxPages:
			return fmt.Errorf("the listing has more than %d pages", maxPages)
		default:
			start, tokens[next] = &next, true
		}
		return nil
	}
	for pages == 0 || start != nil {
		pages++
		if err := c.do(ctx, call); err != nil {
			return nil, pages, err
		}
	}
	return items, pages, nil
}

// readPage passes on the items under a key, and returns the next page's token.
// It walks the page, since a struct cannot take its key as a parameter and a
// map of raw messages would scan and copy everything once more.
func readPage[T model](body []byte, key string, add func(T)) (next string, err error) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	if err := expect(decoder, '{'); err != nil {
		return "", err
	}
	found := false
	for decoder.More() {
		name, err := decoder.Token()
		switch {
		case err != nil:
		case name == key:
			found, err = true, readItems(decoder, add)
		case name == "next":
			next, err = readNext(decoder)
		default:
			err = decoder.Decode(new(json.RawMessage))
		}
		if err != nil {
			return "", err
		}
	}
	if !found {
		return "", fmt.Errorf("the reply has no %q", key)
	}
	return next, expect(decoder, '}')
}

func readItems[T model](decoder *json.Decoder, add func(T)) error {
	if err := expect(decoder, '['); err != nil {
		return err
	}
	for decoder.More() {
		var item T
		if err := decoder.Decode(&item); err != nil {
			return err
		}
		if item.identity() == "" {
			return errNoIdentity
		}
		add(item)
	}
	return expect(decoder, ']')
}

// readNext takes only the token from the link. Its host is never called.
func readNext(decoder *json.Decoder) (string, error) {
	var link *struct{ Href string }
	if err := decoder.Decode(&link); err != nil || link == nil {
		return "", err
	}
	u, err := url.Parse(link.Href)
	if err != nil || u.Query().Get("start") == "" {
		return "", errors.New("the link to the next page has no token")
	}
	return u.Query().Get("start"), nil
}

func expect(decoder *json.Decoder, delimiter json.Delim) error {
	if token, err := decoder.Token(); err != nil || token != delimiter {
		return errors.Join(fmt.Errorf("the reply lacks a %q", delimiter), err)
	}
	return nil
}

// optional returns nil for a zero value, which leaves it out of a request.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
