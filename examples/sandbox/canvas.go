package main

import (
	"bytes"
	"image"
	"image/color"
	"math"
	"strings"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/text/v2"
	"golang.org/x/image/font/gofont/gobold"
	"golang.org/x/image/font/gofont/gomono"
	"golang.org/x/image/font/gofont/goregular"
)

// Everything is laid out for this size, and drawn at the window's own resolution.
const screenWidth, screenHeight = 960, 600

type colour = color.NRGBA

var (
	night  = rgb(0x11141e)
	slate  = rgb(0x1c2130)
	steel  = rgb(0x303850)
	grey   = rgb(0x8c95ac)
	white  = rgb(0xf0f3fa)
	wood   = rgb(0xc4925e)
	gold   = rgb(0xffd646)
	green  = rgb(0x5ed68c)
	red    = rgb(0xff7070)
	accent = rgb(0x4274eb)

	seatColours = [seats]colour{
		rgb(0x54aaff), rgb(0xff697d), rgb(0x60dc96), rgb(0xbe87ff),
		rgb(0xffa046), rgb(0x46dce1), rgb(0xff8cd7), rgb(0xc8e15a),
	}
)

func rgb(hex uint32) colour {
	return colour{R: uint8(hex >> 16), G: uint8(hex >> 8), B: uint8(hex), A: 255}
}

func faded(c colour, alpha float32) colour {
	c.A = uint8(float32(c.A) * max(0, min(1, alpha)))
	return c
}

type rect struct{ x, y, w, h float32 }

func (r rect) centre() vec          { return vec{r.x + r.w/2, r.y + r.h/2} }
func (r rect) inset(d float32) rect { return rect{r.x + d, r.y + d, r.w - 2*d, r.h - 2*d} }
func (r rect) holds(p vec) bool     { return p.x >= r.x && p.y >= r.y && p.x < r.x+r.w && p.y < r.y+r.h }

// style is how text looks.
type style struct {
	font   font
	size   float32
	colour colour
	align  text.Align
}

type font uint8

const (
	regular font = iota
	bold
	mono
)

func (s style) centred() style { s.align = text.AlignCenter; return s }
func (s style) right() style   { s.align = text.AlignEnd; return s }

// canvas draws everything from a few white shapes, which it tints. They share one
// texture, so thousands of crates are one draw call.
type canvas struct {
	screen                   *ebiten.Image
	scale                    float32
	pixel, disc, ring, crate *ebiten.Image
	fonts                    [3]*text.GoTextFaceSource
}

const shapeSize = 128

func newCanvas() (*canvas, error) {
	c := &canvas{scale: 1}
	for i, data := range [][]byte{regular: goregular.TTF, bold: gobold.TTF, mono: gomono.TTF} {
		source, err := text.NewGoTextFaceSource(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		c.fonts[i] = source
	}
	c.pixel = ebiten.NewImage(1, 1)
	c.pixel.Fill(color.White)
	c.disc = shape(func(x, y float64) (float64, float64) { return 1 - math.Hypot(x, y), 1 })
	c.ring = shape(func(x, y float64) (float64, float64) { return 0.022 - math.Abs(math.Hypot(x, y)-0.97), 1 })
	c.crate = shape(func(x, y float64) (float64, float64) {
		x, y = math.Abs(x), math.Abs(y)
		shade := 0.68
		if max(x, y) > 0.66 || math.Abs(x-y) < 0.17 { // the frame and its braces
			shade = 1
		}
		return 0.2 - math.Hypot(max(x-0.76, 0), max(y-0.76, 0)), shade
	})
	return c, nil
}

// shape renders a function of -1..1 that gives the depth inside the edge, and the brightness.
func shape(at func(x, y float64) (depth, shade float64)) *ebiten.Image {
	const half = shapeSize / 2
	pixels := image.NewNRGBA(image.Rect(0, 0, shapeSize, shapeSize))
	for y := range shapeSize {
		for x := range shapeSize {
			depth, shade := at((float64(x)+0.5)/half-1, (float64(y)+0.5)/half-1)
			pixels.SetNRGBA(x, y, faded(rgb(0x010101*uint32(255*shade)), float32(depth*half)))
		}
	}
	return ebiten.NewImageFromImage(pixels)
}

// clipped returns a canvas that draws only inside r.
func (c *canvas) clipped(r rect) *canvas {
	inner := *c
	inner.screen = c.screen.SubImage(c.pixels(r)).(*ebiten.Image)
	return &inner
}

func (c *canvas) pixels(r rect) image.Rectangle {
	round := func(v float32) int { return int(math.Round(float64(v * c.scale))) }
	return image.Rect(round(r.x), round(r.y), round(r.x+r.w), round(r.y+r.h))
}

func (c *canvas) sprite(shape *ebiten.Image, at vec, radius, angle float32, tint colour) {
	op := ebiten.DrawImageOptions{Filter: ebiten.FilterLinear}
	k := float64(2 * radius * c.scale / shapeSize)
	op.GeoM.Translate(-shapeSize/2, -shapeSize/2)
	op.GeoM.Scale(k, k)
	op.GeoM.Rotate(float64(angle))
	op.GeoM.Translate(float64(at.x*c.scale), float64(at.y*c.scale))
	op.ColorScale.ScaleWithColor(tint)
	c.screen.DrawImage(shape, &op)
}

func (c *canvas) dot(at vec, radius float32, tint colour) { c.sprite(c.disc, at, radius, 0, tint) }

func (c *canvas) fill(r rect, tint colour) { c.stretch(c.pixel, r, tint) }

func (c *canvas) stretch(source *ebiten.Image, r rect, tint colour) {
	to, from := c.pixels(r), source.Bounds()
	op := ebiten.DrawImageOptions{}
	if source != c.pixel {
		op.Filter = ebiten.FilterLinear
	}
	op.GeoM.Scale(float64(to.Dx())/float64(from.Dx()), float64(to.Dy())/float64(from.Dy()))
	op.GeoM.Translate(float64(to.Min.X), float64(to.Min.Y))
	op.ColorScale.ScaleWithColor(tint)
	c.screen.DrawImage(source, &op)
}

// box fills a rectangle with round corners.
func (c *canvas) box(r rect, tint colour) {
	const half = shapeSize / 2
	k := min(8, r.h/2, r.w/2)
	c.fill(rect{r.x, r.y + k, r.w, r.h - 2*k}, tint)
	for row := range 2 {
		y := r.y + float32(row)*(r.h-k)
		c.fill(rect{r.x + k, y, r.w - 2*k, k}, tint)
		for column := range 2 {
			quarter := c.disc.SubImage(image.Rect(column*half, row*half, (column+1)*half, (row+1)*half))
			c.stretch(quarter.(*ebiten.Image), rect{r.x + float32(column)*(r.w-k), y, k, k}, tint)
		}
	}
}

func (c *canvas) face(s style) text.Face {
	return &text.GoTextFace{Source: c.fonts[s.font], Size: float64(s.size * c.scale)}
}

// text draws a line whose middle is at a height.
func (c *canvas) text(line string, at vec, s style) {
	op := text.DrawOptions{}
	op.PrimaryAlign, op.SecondaryAlign = s.align, text.AlignCenter
	op.GeoM.Translate(math.Round(float64(at.x*c.scale)), math.Round(float64(at.y*c.scale)))
	op.ColorScale.ScaleWithColor(s.colour)
	text.Draw(c.screen, line, c.face(s), &op)
}

func (c *canvas) width(line string, s style) float32 {
	width, _ := text.Measure(line, c.face(s), 0)
	return float32(width) / c.scale
}

// paragraph draws text in lines of a width.
func (c *canvas) paragraph(words string, at vec, width float32, s style) {
	for i, line := range c.wrap(words, width, s) {
		c.text(line, vec{at.x, at.y + float32(i)*s.size*1.35}, s)
	}
}

// wrap breaks at spaces, and anywhere in a word that is too long, such as a code.
func (c *canvas) wrap(words string, width float32, s style) (lines []string) {
	perLine := int(width / c.width("n", s))
	for rest := []rune(words); len(rest) > 0; {
		line := string(rest[:min(perLine, len(rest))])
		if space := strings.LastIndexByte(line, ' '); space > 0 && len(rest) > perLine {
			line = line[:space+1]
		}
		lines, rest = append(lines, strings.TrimSpace(line)), rest[len([]rune(line)):]
	}
	return lines
}
