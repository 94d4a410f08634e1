package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"io/fs"
	"time"
)

// member is a file of an archive.
type member struct {
	name    string
	mode    fs.FileMode
	content []byte
}

// modified is fixed, so that the same sources give the same archive.
var modified = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

func tarball(root string, members []member) ([]byte, error) {
	var plain, packed bytes.Buffer
	w := tar.NewWriter(&plain)
	for _, m := range members {
		if err := w.WriteHeader(&tar.Header{Name: root + "/" + m.name, Mode: int64(m.mode), Size: int64(len(m.content)), ModTime: modified}); err != nil {
			return nil, err
		}
		if _, err := w.Write(m.content); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	err := compress(&packed, plain.Bytes())
	return packed.Bytes(), err
}

func zipFile(root string, members []member) ([]byte, error) {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for _, m := range members {
		header := &zip.FileHeader{Name: root + "/" + m.name, Method: zip.Deflate, Modified: modified}
		header.SetMode(m.mode)
		file, err := w.CreateHeader(header)
		if err == nil {
			_, err = file.Write(m.content)
		}
		if err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return packed.Bytes(), err
}
