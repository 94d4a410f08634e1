package run

import (
	"bytes"
	"cmp"
	"unicode/utf8"

	"foundry/sdk/api"
)

// Limits on the attachments of a message. Images have the limit of results.
const (
	MaxAttachments   = 20
	maxPDFBytes      = 16 << 20
	maxDocumentBytes = 1 << 20
)

// Attachment returns a user's file as content: an image, a PDF or text, going by its bytes.
func Attachment(name string, data []byte) (api.Content, error) {
	name = cmp.Or(name, "attachment")
	isPDF := bytes.HasPrefix(data, []byte("%PDF-"))
	isText := !isPDF && utf8.Valid(data) && !bytes.Contains(data, []byte{0})
	switch {
	case len(data) == 0:
		return api.Content{}, Invalidf("the attachment %.80q is empty", name)
	case isPDF && len(data) > maxPDFBytes:
		return api.Content{}, Invalidf("the PDF %.80q is larger than %d MiB", name, maxPDFBytes>>20)
	case isPDF:
		return api.Content{Type: api.ContentDocument, Name: name, MIMEType: "application/pdf", Data: data}, nil
	case isText && len(data) > maxDocumentBytes:
		return api.Content{}, Invalidf("the text %.80q is larger than %d MiB", name, maxDocumentBytes>>20)
	case isText:
		return api.Content{Type: api.ContentDocument, Name: name, MIMEType: "text/plain", Text: string(data)}, nil
	}
	image, err := imageContent(data)
	if err != nil {
		return api.Content{}, Invalidf("the attachment %.80q is neither a PDF nor UTF-8 text, and cannot go as an image: %v", name, err)
	}
	image.Name = name
	return image, nil
}
