// Package manifest reads Kubernetes objects from files as people and tools save
// them, and remembers the line of every field.
//
// Values are read as kubectl reads them, so that what is checked is what would
// be applied.
package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	kubejson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// Object is one object of a file.
type Object struct {
	File string
	// Fields holds maps, slices, strings, int64s, float64s and bools.
	Fields map[string]any

	layout layout
}

// Flaw is a part of a file that cannot be read. Line is 0 for the whole file.
type Flaw struct {
	File    string
	Line    int
	Message string
}

// Contents is what some files hold.
type Contents struct {
	Objects []Object
	Flaws   []Flaw
}

// Text returns the string at a path of keys, or "".
func (o Object) Text(keys ...string) string {
	var value any = o.Fields
	for _, key := range keys {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	text, _ := value.(string)
	return text
}

// Line returns the line of a field such as spec.taints[0].key, or else that of
// the nearest field that holds it.
func (o Object) Line(path string) int { return o.layout.line(path) }

// RepeatedKeys returns the fields that are given twice. The last value counts.
func (o Object) RepeatedKeys() []string { return o.layout.repeatedKeys() }

// document is the text of one YAML document or JSON value.
type document struct {
	text []byte
	// offset is how many lines of the file come before it.
	offset int
}

// Add reads the data of one file. A flaw in one document does not hide the others.
func (c *Contents) Add(file string, data []byte) {
	text, flaw := toUTF8(data)
	if flaw != nil {
		flaw.File = file
		c.Flaws = append(c.Flaws, *flaw)
		return
	}
	for _, doc := range splitYAML(text) {
		for _, doc := range splitJSON(doc) {
			value, err := parse(doc.text)
			if err != nil {
				c.Flaws = append(c.Flaws, syntaxFlaw(file, doc, err))
				continue
			}
			c.collect(file, value, layoutOf(doc), nil)
		}
	}
}

// collect adds an object, or the items of a list. The API server leaves the
// kind out of the items of a typed list, so they inherit it.
func (c *Contents) collect(file string, value any, place layout, inherited map[string]any) {
	switch value := value.(type) {
	case nil:
	case []any:
		for i, item := range value {
			c.collect(file, item, place.at("["+strconv.Itoa(i)+"]"), inherited)
		}
	case map[string]any:
		for key, fallback := range inherited {
			if value[key] == nil {
				value[key] = fallback
			}
		}
		object := Object{File: file, Fields: value, layout: place}
		kind, isList := strings.CutSuffix(object.Text("kind"), "List")
		if _, hasItems := value["items"]; !isList || !hasItems {
			c.Objects = append(c.Objects, object)
			return
		}
		if inherited = nil; kind != "" {
			inherited = map[string]any{"kind": kind, "apiVersion": value["apiVersion"]}
		}
		c.collect(file, value["items"], place.at("items"), inherited)
	default:
		c.Flaws = append(c.Flaws, Flaw{File: file, Line: place.line(""),
			Message: fmt.Sprintf("%.40q is not a Kubernetes object: write one with apiVersion and kind", fmt.Sprint(value))})
	}
}

func parse(text []byte) (value any, err error) {
	if !json.Valid(text) {
		if text, err = yaml.YAMLToJSON(text); err != nil {
			return nil, err
		}
	}
	err = kubejson.Unmarshal(text, &value)
	return value, err
}

var (
	// A directive belongs to the marker that follows it, and changes no value.
	documentMarker = regexp.MustCompile(`(?m)^(%YAML .*|(---|\.\.\.)([ \t]|$))`)
	// The YAML library gives the place of a mistake in its text only.
	linePrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
)

func splitYAML(text []byte) []document {
	var docs []document
	start, offset := 0, 0
	for _, marker := range append(documentMarker.FindAllIndex(text, -1), []int{len(text), len(text)}) {
		docs = append(docs, document{text: text[start:marker[0]], offset: offset})
		offset += lines(text[start:marker[0]])
		start = marker[1]
	}
	return docs
}

// splitJSON separates values that follow each other, as jq prints them. Text
// that does not start with one is left whole, for the YAML parser.
func splitJSON(doc document) []document {
	if text := bytes.TrimSpace(doc.text); len(text) == 0 || (text[0] != '{' && text[0] != '[') {
		return []document{doc}
	}
	var docs []document
	decoder := json.NewDecoder(bytes.NewReader(doc.text))
	for start, offset := 0, doc.offset; ; {
		if decoder.Decode(&json.RawMessage{}) != nil {
			return append(docs, document{text: doc.text[start:], offset: offset})
		}
		end := int(decoder.InputOffset())
		docs = append(docs, document{text: doc.text[start:end], offset: offset})
		start, offset = end, offset+lines(doc.text[start:end])
	}
}

// syntaxFlaw names the usual slips, since the parser only says where it gave up.
func syntaxFlaw(file string, doc document, err error) Flaw {
	message, line := err.Error(), 1
	if match := linePrefix.FindStringSubmatch(message); match != nil {
		message = message[len(match[0]):]
		line, _ = strconv.Atoi(match[1])
	}
	remedy := "check the indentation and quotes around here"
	for _, slip := range []struct{ pattern, remedy string }{
		{"(?m)^```", "remove the Markdown fence"},
		{`(?m)^[^#"'\n]*\x{a0}`, "replace the no-break space, which comes with text from a web page, by a plain one"},
		{`(?m)^[ \t]*(//|/\*)`, "remove the comment; JSON has none, and YAML's start with #"},
		{`\{\{`, "if this is a template, render it first"},
		{`(?m)^ *\t+[\w-]`, "indent with spaces, not tabs"},
	} {
		if at := regexp.MustCompile(slip.pattern).FindIndex(doc.text); at != nil {
			line, remedy = lines(doc.text[:at[0]])+1, slip.remedy
			break
		}
	}
	return Flaw{File: file, Line: doc.offset + max(line, 1), Message: fmt.Sprintf("this is neither YAML nor JSON (%.100s): %s", message, remedy)}
}

func lines(text []byte) int { return bytes.Count(text, []byte("\n")) }
