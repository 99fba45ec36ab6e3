package engine

// Squeeze makes a few origins behave like very many.
func (e *Engine) Squeeze(longQueue, recentBytes int) {
	e.slots.longQueue, e.recent.limit = longQueue, recentBytes
	e.parked.maxDeliveries = 3 * longQueue
}

// Awake counts the origins that are not parked.
func (e *Engine) Awake() int { return len(e.origins) }
