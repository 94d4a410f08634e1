// Claimsdesk stands in for the insurer's claims desk, and shows what a receiver of
// deliveries must do: check the signature and the time, and take each id once.
package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"
)

func main() {
	secret := os.Getenv("DESK_SECRET")
	if secret == "" {
		log.Fatal("set DESK_SECRET, as it is set for Foundry")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("DESK_URL=http://%s\n", listener.Addr())
	var seen sync.Map
	log.Fatal(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 4<<20))
		if err != nil || !genuine(secret, r.Header, body) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if _, repeated := seen.LoadOrStore(r.Header.Get("Webhook-Id"), true); !repeated {
			fmt.Printf("%s\n", body)
		}
	})))
}

func genuine(secret string, header http.Header, body []byte) bool {
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "%s.%s.%s", header.Get("Webhook-Id"), header.Get("Webhook-Timestamp"), body)
	seconds, _ := strconv.ParseInt(header.Get("Webhook-Timestamp"), 10, 64)
	return time.Since(time.Unix(seconds, 0)).Abs() < 5*time.Minute &&
		hmac.Equal([]byte(header.Get("Webhook-Signature")), []byte("v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil))))
}
