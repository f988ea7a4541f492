#!/usr/bin/env bats
# The browser tool, but for its elements: sessions, tabs, navigation, and what goes wrong.
# shellcheck disable=SC2016,SC2154

load common
load machine
load browser

@test "open, navigate and back give the page's address, title and status" {
	page two.html '<title>Two</title>'
	visit '<title>One</title>'
	gave '.title == "One" and .status == 200 and .url == env.SITE + "/index.html"'
	browse navigate '{url: "\(env.OTHER_SITE)/two.html?delay=200#part"}'
	gave '.title == "Two" and (.url | endswith("#part")) and .loading == null'
	browse back
	gave '.title == "One"'
	page_has 'document.title' '. == "One"'
	browse navigate '{url: "\(env.SITE)/missing"}'
	gave '.status == 404'
	browse navigate '{url: "http://127.0.0.1:8001/"}'
	refused not_found '.message | contains("ERR_CONNECTION_REFUSED")'
	page_has '1 + 1' '. == 2'
}
