package inventory

import "time"

const (
	// movingPause is the time between polls while a watched server is in motion.
	movingPause = 2 * time.Second
	// crawlingPause takes its place when nothing has changed for crawlAfter, as
	// when bare metal boots or a deletion hangs.
	crawlingPause = 10 * time.Second
	crawlAfter    = 2 * time.Minute
	// surveyEvery bounds how long a change made in the console goes unnoticed.
	surveyEvery = time.Minute
	// failedPause is the longest wait after a poll that failed.
	failedPause = 30 * time.Second
	// relistAfter is how long cheaper calls may stand in for a listing.
	relistAfter = 10 * time.Minute
	// cheapSurvey is the most calls that are not worth trying to save.
	cheapSurvey = 3

	// Polling takes at most shareOfRate of the client's calls. maxCallRate also
	// caps it outright, or its total cost would grow with the square of the
	// fleet: a larger one has more pages and is in motion for longer.
	shareOfRate = 0.25
	maxCallRate = 1.25
)

// pace is the recent history of polling, from which follow when and how to poll next.
type pace struct {
	// listedAt is the end of the last complete listing, surveyedAt of the last
	// poll that spoke for every watched server, and polledAt of the last of any kind.
	listedAt, surveyedAt, polledAt time.Time
	changedAt                      time.Time
	// pages and listed are the size of the last listing, and calls the cost of the last poll.
	pages, listed, calls int
	// total is how many servers there were at the last survey, or 0 if that is
	// unknown or one of ours has been in motion since.
	total    int
	failures int
	err      error
}

// due returns when to poll next.
func (p *pace) due(moving bool, rate float64) time.Time {
	pause := surveyEvery - p.polledAt.Sub(p.surveyedAt)
	switch {
	case p.failures > 0:
		pause = min(time.Second<<min(p.failures, 5), failedPause)
	case moving && p.polledAt.Sub(p.changedAt) < crawlAfter:
		pause = movingPause
	case moving:
		pause = crawlingPause
	}
	budget := min(rate*shareOfRate, maxCallRate)
	return p.polledAt.Add(max(pause, time.Duration(float64(p.calls)/budget*float64(time.Second))))
}

// method is a way to poll.
type method int

const (
	listAll method = iota
	readWatched
	// readMoving is the one method that is not a survey.
	readMoving
	// countFirst surveys only if the number of servers has changed. That shows a
	// deletion. A stop, or a deletion that another's new server makes up for,
	// shows in the next listing.
	countFirst
)

// method returns the cheapest way to learn what is due, given how many servers
// are watched and how many of those are in motion.
func (p *pace) method(now time.Time, watched, moving int) method {
	mostlyOthers := 2*watched < p.listed
	switch {
	case now.Sub(p.listedAt) >= relistAfter:
		return listAll
	case moving > 0 && moving < min(watched, p.pages) && now.Sub(p.surveyedAt) < surveyEvery:
		return readMoving
	case moving == 0 && mostlyOthers && min(watched, p.pages) > cheapSurvey:
		return countFirst
	default:
		return p.survey(watched)
	}
}

// survey returns the cheaper way to hear of every watched server.
func (p *pace) survey(watched int) method {
	if watched > 0 && watched < p.pages {
		return readWatched
	}
	return listAll
}
