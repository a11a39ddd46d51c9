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
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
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

// Add reads the data of one file. A flaw in one document does not hide the
// others, unless it is a limit on the whole file.
func (c *Contents) Add(file string, data []byte) {
	text, flaw := toUTF8(data)
	if flaw == nil && countEntries(text) > maxEntries {
		flaw = &Flaw{Message: fmt.Sprintf("the file is over the limit of %d fields and list items: split it", maxEntries)}
	}
	if flaw != nil {
		flaw.File = file
		c.Flaws = append(c.Flaws, *flaw)
		return
	}

	r := &fileReader{name: file}
	for doc := range documents(text) {
		if r.read(doc); r.stopped {
			break
		}
	}
	c.Objects, c.Flaws = append(c.Objects, r.Objects...), append(c.Flaws, r.Flaws...)
}

// fileReader gathers the contents of one file.
type fileReader struct {
	Contents
	name    string
	aliases aliasMeter
	stopped bool
}

func (r *fileReader) addFlaw(line int, message string) {
	if r.stopped {
		return
	}
	if len(r.Flaws) == maxListed {
		message, r.stopped = fmt.Sprintf("the file is over the limit of %d findings, and the rest of it was not read: mend these first", maxListed), true
	}
	r.Flaws = append(r.Flaws, Flaw{File: r.name, Line: line, Message: message})
}

func (r *fileReader) addObject(object Object) {
	if len(r.Objects) < maxObjects {
		r.Objects = append(r.Objects, object)
		return
	}
	r.addFlaw(object.Line(""), fmt.Sprintf("the file is over the limit of %d objects, and the rest of it was not read: split it", maxObjects))
	r.stopped = true
}

func (r *fileReader) read(doc document) {
	if isOversizedObject(doc.text) {
		r.addFlaw(doc.offset+1, fmt.Sprintf("the object is over the limit of %d fields and list items or %d MiB in size: make it smaller", maxDocumentEntries, maxDocumentSize>>20))
		return
	}
	place, err := layoutOf(doc)
	// Aliases are expanded only once they have been measured.
	if err != nil && bytes.ContainsRune(doc.text, '*') && bytes.ContainsRune(doc.text, '&') && !json.Valid(doc.text) {
		r.addFlaw(describeSyntaxError(doc, err))
		return
	}
	if place.node != nil {
		r.aliases.sizes = map[*yamlv3.Node]int{}
		if r.aliases.size(place.node); r.aliases.total > maxAliasSize {
			r.addFlaw(doc.offset+r.aliases.line, fmt.Sprintf("the aliases are over the limit of %d MiB of expanded size: use fewer, or split the file", maxAliasSize>>20))
			r.stopped = true
			return
		}
	}
	value, err := parse(doc.text)
	if err != nil {
		r.addFlaw(describeSyntaxError(doc, err))
	} else if err := CheckDepth(value); err != nil {
		r.addFlaw(place.line(""), err.Error())
	} else {
		r.collect(value, place, nil)
	}
}

// collect adds an object, or the items of a list. The API server leaves the
// kind out of the items of a typed list, so they inherit it.
func (r *fileReader) collect(value any, place layout, inherited map[string]any) {
	switch value := value.(type) {
	case nil:
	case []any:
		for i, item := range value {
			r.collect(item, place.at("["+strconv.Itoa(i)+"]"), inherited)
		}
	case map[string]any:
		for key, fallback := range inherited {
			if value[key] == nil {
				value[key] = fallback
			}
		}
		object := Object{File: r.name, Fields: value, layout: place}
		kind, isList := strings.CutSuffix(object.Text("kind"), "List")
		if _, hasItems := value["items"]; !isList || !hasItems {
			r.addObject(object)
			return
		}
		if inherited = nil; kind != "" {
			inherited = map[string]any{"kind": kind, "apiVersion": value["apiVersion"]}
		}
		r.collect(value["items"], place.at("items"), inherited)
	default:
		r.addFlaw(place.line(""), fmt.Sprintf("%.40q is not a Kubernetes object: write one with apiVersion and kind", fmt.Sprint(value)))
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
