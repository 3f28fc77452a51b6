// Modzip writes to standard output the zip that a module proxy would serve.
//
//	modzip MODULE VERSION FOLDER
package main

import (
	"log"
	"os"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 {
		log.Fatal("usage: modzip MODULE VERSION FOLDER")
	}
	if err := zip.CreateFromDir(os.Stdout, module.Version{Path: os.Args[1], Version: os.Args[2]}, os.Args[3]); err != nil {
		log.Fatal(err)
	}
}
