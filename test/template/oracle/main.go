// Command oracle renders templates with Go's text/template and Sprig.
// It reads one JSON case a line, and writes one JSON result a line.
package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"strings"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
)

type testCase struct {
	Text       string
	Data       json.RawMessage
	Delimiters [2]string
	MissingKey string
}

type result struct {
	Output *string `json:"output,omitempty"`
	Error  string  `json:"error,omitempty"`
}

// Cluster stands for data with a fixed set of fields.
type Cluster struct {
	Name   string
	Labels map[string]string
	Size   int
}

// typed gives decoded JSON the types that Kubernetes gives it: whole numbers are int64.
// A map whose only key is "$cluster" or "$nilMap" stands for a Cluster or a nil map.
func typed(value any) any {
	switch v := value.(type) {
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return whole
		}
		fraction, _ := v.Float64()
		return fraction
	case []any:
		for i := range v {
			v[i] = typed(v[i])
		}
	case map[string]any:
		if _, ok := v["$nilMap"]; ok {
			return map[string]any(nil)
		}
		if fields, ok := v["$cluster"]; ok {
			var cluster Cluster
			encoded, _ := json.Marshal(fields)
			must(json.Unmarshal(encoded, &cluster))
			return cluster
		}
		for key := range v {
			v[key] = typed(v[key])
		}
	}
	return value
}

func render(c testCase, functions template.FuncMap) result {
	var data any
	if c.Data != nil {
		decoder := json.NewDecoder(strings.NewReader(string(c.Data)))
		decoder.UseNumber()
		must(decoder.Decode(&data))
	}
	t := template.New("tmpl").Delims(c.Delimiters[0], c.Delimiters[1]).Funcs(functions)
	if c.MissingKey != "" {
		t.Option("missingkey=" + c.MissingKey)
	}
	var out strings.Builder
	_, err := t.Parse(c.Text)
	if err == nil {
		err = t.Execute(&out, typed(data))
	}
	if err != nil {
		return result{Error: err.Error()}
	}
	text := out.String()
	return result{Output: &text}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	if time.Local.String() != "UTC" {
		log.Fatal("run with TZ=UTC")
	}
	functions := sprig.TxtFuncMap()
	if len(os.Args) > 1 && os.Args[1] == "functions" {
		names := []string{}
		for name := range functions {
			names = append(names, name)
		}
		must(json.NewEncoder(os.Stdout).Encode(names))
		return
	}
	out := bufio.NewWriter(os.Stdout)
	defer out.Flush()
	decoder, encoder := json.NewDecoder(os.Stdin), json.NewEncoder(out)
	for {
		var c testCase
		err := decoder.Decode(&c)
		if errors.Is(err, io.EOF) {
			return
		}
		must(err)
		must(encoder.Encode(render(c, functions)))
	}
}
