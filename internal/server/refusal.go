package server

import (
	"fmt"
	"net/http"
	"time"

	"github.com/tandem/tandem/internal/roomapi"
)

// A refusal is a request's failure, as its sender is told of it.
type refusal struct {
	status     int
	retryAfter time.Duration
	roomapi.Failure
}

func refuse(status int, reason roomapi.Reason, retryAfter time.Duration, message string) *refusal {
	return &refusal{status, retryAfter, roomapi.Failure{Reason: reason, Message: message}}
}

func badRequest(message string) *refusal {
	return refuse(http.StatusBadRequest, roomapi.BadRequest, 0, message)
}

var (
	refuseNoRoute = refuse(http.StatusNotFound, roomapi.NoRoute, 0,
		"this server has no such route; it speaks version 1, under /v1/")
	refuseNoRoom = refuse(http.StatusNotFound, roomapi.NoRoom, 0,
		"no room has this code; it is mistyped, or its session has ended")
	refuseToken = refuse(http.StatusForbidden, roomapi.BadToken, 0,
		"the Authorization header does not carry this room's token")
	refuseCodeTaken = refuse(http.StatusForbidden, roomapi.BadToken, 0,
		"another session has this code; start a new session")
	refuseSuperseded = refuse(http.StatusConflict, roomapi.Superseded, 0,
		"a host of a later epoch holds this room")
	refuseTooLarge = refuse(http.StatusRequestEntityTooLarge, roomapi.TooLarge, 0,
		fmt.Sprintf("a request's body may have %d bytes at most", roomapi.MaxBody))
	refuseRequests = refuse(http.StatusTooManyRequests, roomapi.TooFrequent, time.Second,
		"too many requests from this address")
	refuseGuesses = refuse(http.StatusTooManyRequests, roomapi.TooFrequent, guessInterval,
		"too many wrong room codes from this address")
	refuseCreations = refuse(http.StatusTooManyRequests, roomapi.TooFrequent, guessInterval,
		"too many new rooms from this address")
	refuseMailboxFull = refuse(http.StatusTooManyRequests, roomapi.OverQuota, time.Second,
		"the room's host has not collected its replies")
	refuseRoomQuota = refuse(http.StatusTooManyRequests, roomapi.OverQuota, guessInterval,
		"this address holds as many rooms as it may")
	refuseServerFull = refuse(http.StatusServiceUnavailable, roomapi.OverQuota, guessInterval,
		"the server holds as many rooms as it may")
)
