// Package docs holds the manual and the alerts against the product.
package docs
