package output

import (
	"bytes"
	"testing"
)

func TestColourKeepsColumnsAlignedAndTextCannotSteerTheTerminal(t *testing.T) {
	var out bytes.Buffer
	(&Page{out: &out, colour: true}).Table("", [][]Cell{{{"é", Red}, {"x", Plain}}, Cells(Plain, "long", "a\x1b[2J\nb")})
	if got, want := out.String(), "\x1b[1;31mé\x1b[0m     x\nlong  a [2J b\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
